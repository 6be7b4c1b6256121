// Finds secrets in a text by what they look like. The patterns of tokens are gitleaks', in `secret-rules.txt`.
import { findUrlPasswords, isDistinctive, isSecretVariable } from "../config/secrets.ts";
import type { Secret } from "../core/mask.ts";
import { memoizeByKey } from "../core/memo.ts";
import RULES from "./secret-rules.txt" with { type: "text" };

interface Rule {
  id: string;
  pattern: string;
  /** A text without any of these, in lower case, is not tried. */
  keywords: string[];
  /** A match must have this many bits for each character at least. */
  entropy: number;
  group?: number;
  /** What matches this is a published example. */
  allowed?: string;
}

export interface FoundSecret extends Secret {
  isPrivateKey?: boolean;
}

/** Every token that the rules know holds such a run. Most texts have few, so only their surroundings are tried. */
const RUN = /[\w+/=.~-]{16,}/g;
const WORDS_ONLY = /^[^\d]{0,31}$|^[a-z_./=-]*$/;
const CONTEXT = 80;
/** An encrypted key has a few lines of headers before its body. */
const MAX_HEADER_LENGTH = 300;
const PRIVATE_KEY =
  /-----BEGIN[ A-Z\d]*PRIVATE KEY(?: BLOCK)?-----(.{64,16384}?)(?:-----END|(?!.))|^Private-Lines: \d+$(.+?)^Private-MAC/gms;
/**
 * This matches the end of a telling name, what parts it from its value, and the value. Kubernetes has that on the next
 * line.
 */
const NAMED_VALUE =
  /((?:pass|pw|secret|token|key|credential|auth|pat)\w{0,8})(?:["']?[ \t]*(?:=>|:=|[=:>]|\r?\n[+-]?\s*value:)|["'],(?= ?["'])|( ))[ \t]*(?:"([^\s"]{8,200})"|'([^\s']{8,200})'|([^\s"',;<&}\\]{8,200}))/gi;
const MYSQL_PASSWORD = /\bmysql\w* [^\n]{0,200}?-p["']?([^\s"']{8,200})/g;
/**
 * This matches words with at most one short number among them, as in `oauth2Token`, or else a call, a number or an
 * expression.
 */
const CODE = /^(?=\D*(\d{1,3}\D*)?$)[\w.:/-]+$|^[\w.]+[()[\]]|^(-?0x|[=/])/;
/** This matches a reference to a value, or a stand-in for one. */
const PLACEHOLDER =
  /^[$%{<@(*[]|\$[{(]|^(var|local|env|process|os)\.|^\w+\(|x{4}|\*{3}|\.{3}|change.?(me|it)|example|your.?/i;

const PLAIN_SETTINGS = ["tfvars", "ini", "cfg", "cnf", "conf", "properties", "env"];
const STRUCTURED_SETTINGS = ["json", "yaml", "yml", "toml", "xml"];
/** With these, ripgrep finds each file of settings that may hold a secret by the name that it is given. */
export const LIKELY_SETTINGS = {
  glob: `*.{${[...PLAIN_SETTINGS, ...STRUCTURED_SETTINGS]}}`,
  pattern: `(?i-u)(pass|pw|secret|token|key|credential|auth|_pat)[a-z_]*["']?(\\s*[=:>]\\s*["']?[^\\s"']{8}|\\s*$)`,
};
/** This does the same for any other file, where the value must have a digit. */
const LIKELY_NAMED = `(pass|pwd|_pw|secret|token|[_.-]key|apikey|credential|_auth|_pat)[a-z_]*["']?[ =:>,]+["']?[^\\s"']*[0-9]`;

const compiled = memoizeByKey((source) => new RegExp(source, "g"));
let parsed: Rule[] | undefined;
let byLead: Map<string, { keyword: string; rule: Rule }[]> | undefined;

function rules(): Rule[] {
  parsed ??= JSON.parse(`[${RULES.trim().split("\n").slice(1)}]`) as Rule[];
  return parsed;
}

/** Finds the rules with a keyword in this text, which is in lower case. */
function selectRules(text: string): Set<Rule> {
  const all = (): { keyword: string; rule: Rule }[] =>
    rules().flatMap((rule) => rule.keywords.map((keyword) => ({ keyword, rule })));
  byLead ??= Map.groupBy(all(), ({ keyword }) => keyword.slice(0, 2));
  const found = new Set<Rule>();
  for (let at = 0; at < text.length; at++) {
    const candidates = byLead.get(text.slice(at, at + 2));
    if (candidates) for (const { keyword, rule } of candidates) if (text.startsWith(keyword, at)) found.add(rule);
  }
  return found;
}

/** Builds a pattern for ripgrep that each line with a token, a private key or a password in a URL matches. */
export function buildLikelyLinePattern(): string {
  const keywords = new Set(rules().flatMap((rule) => rule.keywords.filter(({ length }) => length > 2)));
  const leads = [...keywords.add("eyj")].map((keyword) => keyword.replace(/[.+]/g, "\\$&"));
  return `(?i-u)(${leads.join("|")}).*([a-z0-9+/]{12}|[0-9]{8})|private key|private-lines|://[^/ :@]*:[^ @]+@|@(tcp|unix)\\(|mysql.* -p|${LIKELY_NAMED}`;
}

export function getSettingsKind(path: string): "plain" | "structured" | undefined {
  const extension = /\.(\w+)$/.exec(path)?.[1]?.toLowerCase() ?? "";
  if (PLAIN_SETTINGS.includes(extension) || /(^|[\\/])\.env[^\\/]*$/.test(path)) return "plain";
  return STRUCTURED_SETTINGS.includes(extension) ? "structured" : undefined;
}

/** In a file of `settings`, more values count as secrets by the names that they are given. */
export function findSecrets(text: string, settings?: "plain" | "structured"): FoundSecret[] {
  const flagged = text.includes("mysql") ? Array.from(text.matchAll(MYSQL_PASSWORD), ([, value = ""]) => value) : [];
  const passwords = [...findUrlPasswords(text), ...flagged.filter((value) => !CODE.test(value))].filter(
    (value) => isDistinctive(value) && !PLACEHOLDER.test(value),
  );
  return [
    ...(text.includes("PRIVATE KEY") || text.includes("Private-Lines") ? findPrivateKeys(text) : []),
    ...findTokens(text),
    ...passwords.map((value) => ({ name: "password", value })),
    ...findNamedSecrets(text, settings),
  ];
}

/** Finds each line of the key, however it is quoted, escaped or marked in a patch. */
function findPrivateKeys(text: string): FoundSecret[] {
  return [...text.replace(/\r?\n/g, "\n").matchAll(PRIVATE_KEY)].flatMap(([, pem, putty]) => {
    const lines = (pem ?? putty ?? "").replace(/\\+[nr]/g, "\n").match(/[A-Za-z\d/][A-Za-z\d+/=]{11,}/g) ?? [];
    // Code that only names the header has words after it.
    const encoded = lines.filter((line) => /\d|[A-Z]{4}|=$/.test(line));
    const first = encoded.find(({ length }) => length >= 40);
    if (!first || (pem ?? "").indexOf(first) > MAX_HEADER_LENGTH) return [];
    return encoded.map((value) => ({ name: "private-key", value, isPrivateKey: true }));
  });
}

function findTokens(text: string): FoundSecret[] {
  const found: FoundSecret[] = [];
  for (const { 0: run, index } of text.matchAll(RUN)) {
    if (WORDS_ONLY.test(run)) continue;
    const near = text.slice(Math.max(0, index - CONTEXT), index + run.length + CONTEXT);
    for (const { id, pattern, entropy, group, allowed } of selectRules(near.toLowerCase())) {
      for (const match of near.matchAll(compiled(pattern))) {
        const value = (group ? match[group] : match.slice(1).find((part) => part && part.length >= 12)) ?? match[0];
        const isExample = allowed !== undefined && value.search(compiled(allowed)) >= 0;
        const isHere = run.includes(value) || value.includes(run);
        if (isHere && !isExample && measureEntropy(value) > entropy && isDistinctive(value))
          found.push({ name: id, value });
      }
    }
  }
  return found;
}

/** JSON and YAML hold texts for people too, so there a word does not count. In code, neither does an identifier. */
function findNamedSecrets(text: string, settings: "plain" | "structured" | undefined): FoundSecret[] {
  const found: FoundSecret[] = [];
  const pattern = new RegExp(NAMED_VALUE);
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [, end = "", space, double, single, bare] = match;
    const name = `${/[\w.-]*$/.exec(text.slice(Math.max(0, match.index - CONTEXT), match.index))}${end}`;
    const value = double ?? single ?? bare ?? "";
    // The value may itself hold a name, as a connection string does.
    pattern.lastIndex = match.index + end.length;
    if ((space && !name.startsWith("--")) || !isSecretVariable(name, value) || PLACEHOLDER.test(value)) continue;
    const isLongSetting = settings === "plain" && value.length >= 12;
    if (isLongSetting || (isDistinctive(value) && (settings || (/\d/.test(value) && !CODE.test(value)))))
      found.push({ name: name.replace(/^-+/, ""), value });
  }
  return found;
}

function measureEntropy(text: string): number {
  const shares = Map.groupBy(text, (letter) => letter)
    .values()
    .map(({ length }) => length / text.length);
  return shares.reduce((sum, share) => sum - share * Math.log2(share), 0);
}
