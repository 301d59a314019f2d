// Reads Kubernetes objects as a JSON list, and prints what their published schemas refuse.
import { readFileSync } from "node:fs";

const modules = new URL("../../.cache/stack/schemas/node_modules/", import.meta.url);
const errors = [];

// The validators allow unknown keys. A key that they never read is one.
function watched(value, path, unread) {
  if (value === null || typeof value !== "object") return value;
  const copy = Array.isArray(value) ? [] : {};
  for (const [key, child] of Object.entries(value)) {
    unread.add(`${path}/${key}`);
    copy[key] = watched(child, `${path}/${key}`, unread);
  }
  return new Proxy(copy, { get: (_, key) => (unread.delete(`${path}/${String(key)}`), copy[key]) });
}

for (const object of JSON.parse(readFileSync(0, "utf8"))) {
  const isOperators = object.apiVersion.startsWith("monitoring.coreos.com/");
  const library = isOperators ? "@kubernetes-models/prometheus-operator" : "kubernetes-models";
  const model = new URL(`${library}/${object.apiVersion}/${object.kind}.js`, modules);
  const [schema] = readFileSync(model, "utf8").match(/[./]+_schemas\/\w+\.js/);
  const { validate } = await import(new URL(schema, model));
  const unread = new Set();
  if (validate(watched(object, object.kind, unread))) {
    errors.push(...[...unread].map((path) => `${path} is unknown`));
  } else {
    errors.push(...validate.errors);
  }
}
console.log(JSON.stringify(errors));
