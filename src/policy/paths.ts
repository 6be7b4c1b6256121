import { basename, isAbsolute, join } from "node:path";
import type { Place } from "../core/effect.ts";
import { isWithin } from "../core/paths.ts";
import type { Rules } from "./rules.ts";

const SECRET_NAME = /^(\.env(\..+)?|.+\.(pem|key|p12|pfx)|id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.npmrc)$/i;
const TEMPLATE_NAME = /\.(example|sample|template|dist)$/i;
const OWN_OR_GIT_SETTINGS = /\/(\.?bmo\.(toml|json)|\.git\/config|\.git\/hooks(\/.*)?)$/i;
const PROFILES = [".ssh", ".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", ".config/fish"];

function namesOf(place: Place): string[] {
  return place.alias ? [place.path, place.alias] : [place.path];
}

export function isSecret(place: Place, rules: Rules): boolean {
  return namesOf(place).some((path) => {
    if (isWithin(join(rules.dirs.home, ".ssh"), path)) return true;
    return SECRET_NAME.test(basename(path)) && !TEMPLATE_NAME.test(path);
  });
}

/** Whether a write here could change what runs later, or what bmo permits. */
export function isProtected(place: Place, rules: Rules): boolean {
  const { home, config, data, cache } = rules.dirs;
  const folders = [config, data, cache, ...PROFILES.map((name) => join(home, name))];
  return namesOf(place).some((path) => OWN_OR_GIT_SETTINGS.test(path) || folders.some((top) => isWithin(top, path)));
}

/** The entry of `denied_paths` that covers the place. */
export function deniedBy(place: Place, rules: Rules): string | undefined {
  return rules.permissions.denied_paths.find((pattern) => {
    const anchored = isAbsolute(pattern) ? pattern : join(rules.root, pattern);
    return namesOf(place).some((path) => new Bun.Glob(anchored).match(path));
  });
}

/** Whether listings and searches must leave the file's content out. */
export function isConcealed(place: Place, rules: Rules): boolean {
  return isSecret(place, rules) || deniedBy(place, rules) !== undefined;
}
