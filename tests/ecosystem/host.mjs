// A host on the official TypeScript client: `node host.mjs ENDPOINT COMMAND...`.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { LoggingMessageNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const [endpoint, command, ...args] = process.argv.slice(2);
const seen = { logs: [], errors: [] };
const client = new Client({ name: "typescript-host", version: "1" });
client.onerror = (error) => seen.errors.push(String(error));
client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => {
  seen.logs.push(params.data);
});

const env = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, UNMODIFIED: "1" };
await client.connect(new StdioClientTransport({ command, args, env }));
await client.setLoggingLevel("debug");
await client.callTool({ name: "noisy", arguments: {} });
await client.callTool({ name: "chatty", arguments: { text: "unasked" } });
const _meta = { "io.modelcontextprotocol/logLevel": "info" };
await client.callTool({ name: "chatty", arguments: { text: "asked" }, _meta });
await client.close();
console.log(JSON.stringify(seen));
