// The reference page, from the operation registry and the config schema.
import { listNamed, type Operation } from "../src/agent/operation.ts";
import { toInputSchema } from "../src/agent/tools/input.ts";
import { FEATURES, openProject } from "../src/app.ts";
import { buildConfigSchema } from "../src/config/schema.ts";
import { isHarmless } from "../src/config/trust.ts";
import { scratch } from "../test/support/scratch.ts";

/** Some tools exist only where they can work. */
const EVERYTHING_ON = {
  options: { sandbox_mode: "staged", a2a: { enabled: true } },
  lsp: { any: { command: "any", filetypes: ["any"] } },
};

/** The parts of a valibot schema that say what it takes. */
interface Shape {
  type: string;
  default?: unknown;
  pipe?: readonly Shape[];
  wrapped?: Shape;
  entries?: Record<string, Shape>;
  value?: Shape;
  item?: Shape;
  options?: readonly (string | Shape)[];
}

const schema = buildConfigSchema(FEATURES.flatMap(({ settings = [] }) => settings));

const WORDS: Record<string, string> = { string: "text", boolean: "true or false", number: "a number" };

export async function referencePage(): Promise<string> {
  const home = scratch();
  const project = openProject({ folder: scratch(), env: { HOME: home }, flags: EVERYTHING_ON });
  const operations = [...project.operations, ...project.listSessionRoutes()];
  await project.close();
  const sections = [
    "# Reference",
    "`npm run reference` writes this page from the source.",
    "## Commands",
    "These are besides the [commands that run the agent](commands.md). Each takes `--format` and `--cwd`.",
    markdown(
      ["Command", "Flags", "Does"],
      listNamed("cli", operations).map(({ name, headline, operation }) => [
        code(`bmo ${name}`),
        flagsOf(name, operation),
        headline,
      ]),
    ),
    "## Slash commands",
    "These are besides the [REPL's own](repl.md).",
    markdown(
      ["Command", "Does"],
      listNamed("slash", operations).map(({ name, headline }) => [code(`/${name}`), headline]),
    ),
    "## Tools",
    "A `resident` tool is in every request, an `indexed` one is named in the prompt, and `tool_help` finds the rest.",
    markdown(
      ["Tool", "Arguments", "Listed", "Does"],
      listNamed("tool", operations).map(({ name, headline, operation }) => [
        code(name),
        argumentsOf(operation),
        listingOf(operation),
        headline,
      ]),
    ),
    "## HTTP routes",
    "These are besides the [server's own](http.md).",
    markdown(
      ["Route", "Does"],
      listNamed("http", operations).map(({ name, headline }) => [code(name.replace(/=\w+\}/g, "}")), headline]),
    ),
    "## Configuration",
    "[Configuration](configuration.md) says which page explains a key. One that is not marked as open applies from a project's file only once that is [trusted](security.md#trusting-a-project), or where it tightens.",
    markdown(["Key", "Takes", "Default", "Open"], keysOf(schema.shape as Shape, [])),
  ];
  return `${sections.join("\n\n")}\n`;
}

function flagsOf(name: string, operation: Operation): string {
  const keys = Object.keys(toInputSchema(operation).properties).filter(
    (key) => !new RegExp(`[<[]${key}[>\\]]`).test(name),
  );
  return [...keys, ...(operation.onSession ? ["session"] : [])]
    .map((key) => code(`--${key.replaceAll("_", "-")}`))
    .join(" ");
}

function argumentsOf(operation: Operation): string {
  const { properties, required } = toInputSchema(operation);
  return Object.keys(properties)
    .map((key) => code(required.includes(key) ? key : `${key}?`))
    .join(", ");
}

function listingOf({ listing }: Operation): string {
  return typeof listing === "function" ? "by model" : (listing ?? "");
}

function keysOf(given: Shape, path: string[]): string[][] {
  const shape = given.wrapped ?? given;
  if (shape.entries) return Object.entries(shape.entries).flatMap(([key, inner]) => keysOf(inner, [...path, key]));
  if (shape.value?.entries) return keysOf(shape.value, [...path, "<name>"]);
  if (shape.item?.entries) return keysOf(shape.item, [...path.slice(0, -1), `${path.at(-1)}[]`]);
  const preset = JSON.stringify(given.default) ?? "";
  const isOpen = isHarmless({ path, value: "", source: "" }, schema);
  return [
    [code(path.join(".")), kindOf(shape), /^(\[\]|\{\}|)$/.test(preset) ? "" : code(preset), isOpen ? "yes" : ""],
  ];
}

function kindOf(shape: Shape): string {
  const options = [shape, ...(shape.pipe ?? [])].find((step) => step.options)?.options;
  if (options) return options.map((option) => (typeof option === "string" ? code(option) : kindOf(option))).join(", ");
  if (shape.item) return `a list of ${kindOf(shape.item)}`;
  return shape.value ? `a table of ${kindOf(shape.value)}` : (WORDS[shape.type] ?? shape.type);
}

function code(text: string): string {
  return `\`${text}\``;
}

function markdown(heads: string[], rows: string[][]): string {
  const lineOf = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [heads, heads.map(() => "---"), ...rows].map(lineOf).join("\n");
}
