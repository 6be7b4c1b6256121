import * as v from "valibot";
import { costs, type Operation, operation, type Spending } from "../../../agent/index.ts";

export const costOperation: Operation = operation({
  summary: "Show the session's tokens and cost, by model",
  input: v.object({}),
  names: { cli: "session cost", slash: "cost" },
  onSession: true,
  run: (_, { session }) => {
    const { total, byModel } = structuredClone(session.fold(costs));
    return { ...total, models: [...byModel].map(([model, spent]) => ({ model, ...spent })) };
  },
  render({ models, ...total }) {
    const rows = models.length > 1 ? [...models, { model: "In all", ...total }] : models;
    return rows.map((row) => describe(row.model, row)).join("\n") || "Nothing has been spent yet.";
  },
});

function describe(name: string, { usage, cost_usd }: Spending): string {
  const counts = {
    in: usage.input_tokens,
    out: usage.output_tokens,
    "read from the cache": usage.cache_read_tokens,
    "written to the cache": usage.cache_write_tokens,
  };
  const tokens = Object.entries(counts).filter(([, count]) => count > 0);
  const listed = tokens.map(([kind, count]) => `${count.toLocaleString("en")} ${kind}`).join(", ");
  const cost = cost_usd === null ? "cost unknown" : `$${cost_usd.toFixed(4)}`;
  return `${name}: ${cost}\n  tokens: ${listed || "not reported"}`;
}
