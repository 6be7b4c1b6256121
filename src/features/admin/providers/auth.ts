import * as v from "valibot";
import { type Call, type Operation, operation } from "../../../agent/index.ts";
import { flag } from "../../../config/fields.ts";
import { UsageProblem } from "../../../core/errors.ts";
import { formatTable } from "../../../core/format.ts";
import { findApiKeys, type ProviderSources, type StoredKey, validateApiKey } from "../../../providers/credentials.ts";
import { listProviders } from "../../../providers/provider.ts";
import { settingsOf } from "./offers.ts";

interface Outcome {
  action: "listed" | "stored" | "removed";
  keys: {
    provider: string;
    place: StoredKey["place"];
    file: string | null;
    /** The credential that is used in its place. */
    overridden_by: string | null;
  }[];
}

/** Far above any key or token, and far below a file piped in by mistake. */
const LONGEST_KEY = 8192;

export function authOperation(sources: ProviderSources): Operation {
  const { keys } = sources;

  function rowOf({ provider, place }: StoredKey): Outcome["keys"][number] {
    const offered = findApiKeys(provider, settingsOf(provider, sources), sources);
    const file = place === "file" ? keys.fileOf(provider, place) : null;
    return { provider, place, file, overridden_by: offered.length > 1 ? (offered[0]?.source ?? null) : null };
  }

  async function store(provider: string, wanted: StoredKey["place"], call: Call): Promise<Outcome> {
    const known = [...listProviders(sources).keys()];
    // What was typed is not repeated: it may be the key itself.
    if (!known.includes(provider)) {
      throw new UsageProblem(`That is not a provider. Use one of ${known.join(", ")}; bmo then asks for the key.`);
    }
    const key = await askKey(provider, call);
    if (!key) throw new UsageProblem("No key was given. Type it at the prompt, or pipe it in.");
    return { action: "stored", keys: [rowOf({ provider, place: await keys.save(provider, key, wanted) })] };
  }

  async function remove(provider: string | undefined): Promise<Outcome> {
    const stored = keys.find(provider ?? "");
    if (!stored) throw new UsageProblem("Name a provider whose key is stored. `bmo auth` lists them.");
    const row = rowOf(stored);
    await keys.remove(stored);
    return { action: "removed", keys: [row] };
  }

  return operation({
    summary: "Store a provider's key in the system's keychain, or list the stored keys",
    input: v.object({
      provider: v.optional(v.pipe(v.string(), v.trim(), v.toLowerCase())),
      remove: flag("Remove the provider's stored key"),
      file: flag("Keep the key in a private file, even if there is a keychain"),
    }),
    names: { cli: "auth [provider]" },
    run: (input, call): Outcome | Promise<Outcome> => {
      if (input.remove) return remove(input.provider);
      if (input.provider) return store(input.provider, input.file ? "file" : "keychain", call);
      return { action: "listed", keys: keys.list().map(rowOf) };
    },
    render,
  });
}

/** Empty if the user gives none. */
export async function askKey(provider: string, { askSecret }: Call): Promise<string> {
  if (!askSecret) throw new UsageProblem(`A key cannot be entered here. Run \`bmo auth ${provider}\` in a terminal.`);
  const key = (await askSecret(`Key for ${provider}`)).trim();
  if (key.length > LONGEST_KEY)
    throw new UsageProblem(`That is over ${LONGEST_KEY} characters, so it is no key. Copy it again.`);
  validateApiKey(key, "What you gave");
  return key;
}

function render({ action, keys }: Outcome): string {
  const [first] = keys;
  if (!first) return "No keys are stored. Store one with `bmo auth <provider>`.";
  const placeOf = ({ file }: typeof first): string => file ?? "the keychain";
  const noteOn = ({ overridden_by: winner }: typeof first): string => (winner ? `${winner} wins over it.` : "");
  if (action === "listed") return formatTable(keys.map((key) => [key.provider, placeOf(key), noteOn(key)]));
  if (action === "removed") return `Removed the key of ${first.provider} from ${placeOf(first)}.`;
  return `Stored the key of ${first.provider} in ${placeOf(first)}. ${noteOn(first)}`.trim();
}
