// A small stdio server on the official Go SDK, for the proxy's tests.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type input struct {
	Name string `json:"name"`
}

func main() {
	stderr := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "v1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"},
		func(ctx context.Context, request *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			switch in.Name {
			case "nobody":
				return nil, nil, errors.New("no such person")
			case "panic":
				go func() { panic("out of cheese") }()
				select {}
			}
			stderr.Warn("slow lookup", "rows", 3)
			for _, level := range []mcp.LoggingLevel{"debug", "info"} {
				_ = request.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Data: level})
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "hi " + in.Name}}}, nil, nil
		})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}
