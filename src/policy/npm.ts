/** Each of npm's commands that has other names, or whose name begins another's. */
const COMMANDS =
  `install add i in isntall, uninstall unlink remove rm r un, update up upgrade udpate, run-script run rum urn,
  ci clean-install ic install-clean isntall-clean, install-test it, install-ci-test cit sit clean-install-test, test t tst,
  exec x, init create innit, link ln, ls list la ll, config c, view v info show, search s se find, owner author,
  adduser add-user, dist-tag dist-tags, dedupe ddp, rebuild rb, version verison, explain why, org ogr, star, help`
    .split(",")
    .map((names) => names.trim().split(/\s+/));

const namesOf = (name: string): string[] | undefined => COMMANDS.find((names) => names.includes(name));

/** npm takes an alias, any start of a name, and `distTag` for `dist-tag`. */
export function isNpmCommand(word: string, wanted: string): boolean {
  const given = word.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const names = namesOf(wanted) ?? [wanted];
  return namesOf(given) ? names.includes(given) : given !== "" && names.some((name) => name.startsWith(given));
}
