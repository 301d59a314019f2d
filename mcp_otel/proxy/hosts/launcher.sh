# shellcheck shell=sh
# Starts the MCP server "$@" behind `mcp-otel proxy`. An entry that `mcp-otel wrap` rewrote reads
# this file with `.`, and starts the server itself if this file is missing.
# Entries of every release share this file, so what it takes from them must never change.

# Renames the variables that would affect our interpreter in spite of -E. The proxy restores them.
_mcp_otel_hide() {
  for _mcp_otel_name in LD_LIBRARY_PATH LD_PRELOAD PYTHONEXECUTABLE PYTHONUSERBASE __PYVENV_LAUNCHER__; do
    eval "[ -z \"\${$_mcp_otel_name+set}\" ] || export _MCP_OTEL_HIDDEN_$_mcp_otel_name=\"\$$_mcp_otel_name\""
    unset "$_mcp_otel_name"
  done
}

# Like exec, but with the environment that the host gave. A shell sets some variables, and dash
# drops those with names such as `api.key`. Linux keeps the originals, and `env` puts them back.
_mcp_otel_exec() {
  case $1 in *=*) exec "$@" ;; esac # `env` would take this command for a variable.
  [ -r /proc/$$/environ ] && [ -x /usr/bin/env ] || exec "$@"
  _mcp_otel_given=$({
    LC_ALL=C command -p sed -znE "
      1 { x; s/^/-u PWD -u OLDPWD -u SHLVL -u _ --/p; x; }
      /^(PWD|OLDPWD|SHLVL|_|IFS|OPTIND|PPID|PS[124]|[0-9][^=]*|[^=]*[^=A-Za-z0-9_][^=]*)=/ {
        s/'/'\"'\"'/g; s/.*/'&'/p
      }" /proc/$$/environ | command -p tr '\0' ' '
  } 2>/dev/null)
  eval "exec /usr/bin/env $_mcp_otel_given \"\$@\""
}

if (_mcp_otel_hide && "$_MCP_OTEL_PYTHON" -E -P -m mcp_otel proxy --launcher; exit) </dev/null >/dev/null 2>&1; then
  _mcp_otel_hide
  _mcp_otel_exec "$_MCP_OTEL_PYTHON" -E -P -m mcp_otel proxy -- "$@"
fi
printf '%s\n' "mcp-otel: this server is not being observed, because $_MCP_OTEL_PYTHON is gone or cannot run mcp-otel. Install mcp-otel and run \`mcp-otel wrap\` again." >&2
unset _MCP_OTEL_PYTHON _MCP_OTEL_WRAP
_mcp_otel_exec "$@"
