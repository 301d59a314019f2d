// Parses the TraceQL on stdin with Grafana's grammar, and prints its errors and attributes.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../.cache/stack/traceql/", import.meta.url));
const { parser } = require("@grafana/lezer-traceql");

const query = readFileSync(0, "utf8");
const found = { errors: [], attributes: [] };
parser.parse(query).iterate({
  enter({ type, from, to }) {
    if (type.isError) found.errors.push(query.slice(from));
    if (type.name === "AttributeField") found.attributes.push(query.slice(from, to));
  },
});
console.log(JSON.stringify(found));
