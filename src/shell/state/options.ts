const list = (names: string): string[] => names.trim().split(/\s+/);

/** In the order that `$-` shows them. */
export const OPTION_LETTERS: Record<string, string> = {
  a: "allexport",
  b: "notify",
  e: "errexit",
  f: "noglob",
  h: "hashall",
  k: "keyword",
  m: "monitor",
  n: "noexec",
  p: "privileged",
  t: "onecmd",
  u: "nounset",
  v: "verbose",
  x: "xtrace",
  B: "braceexpand",
  C: "noclobber",
  E: "errtrace",
  H: "histexpand",
  P: "physical",
  T: "functrace",
};

export const SET_OPTIONS: string[] = [
  ...Object.values(OPTION_LETTERS),
  ...list("emacs history ignoreeof interactive-comments nolog pipefail posix vi"),
].sort();

export const SHOPT_OPTIONS: string[] = list(`
  autocd assoc_expand_once cdable_vars cdspell checkhash checkjobs checkwinsize cmdhist compat31 compat32 compat40
  compat41 compat42 compat43 compat44 complete_fullquote direxpand dirspell dotglob execfail expand_aliases extdebug
  extglob extquote failglob force_fignore globasciiranges globskipdots globstar gnu_errfmt histappend histreedit
  histverify hostcomplete huponexit inherit_errexit interactive_comments lastpipe lithist localvar_inherit
  localvar_unset login_shell mailwarn no_empty_cmd_completion nocaseglob nocasematch noexpand_translation nullglob
  patsub_replacement progcomp progcomp_alias promptvars restricted_shell shift_verbose sourcepath varredir_close
  xpg_echo`);

export const DEFAULT_OPTIONS: string[] = list(`
  braceexpand hashall interactive-comments checkwinsize cmdhist complete_fullquote extquote force_fignore
  globasciiranges globskipdots hostcomplete interactive_comments patsub_replacement progcomp promptvars sourcepath`);

/** Why an option cannot be turned on. Options that only matter at a terminal can, and do nothing. */
export function refusalOf(option: string): string | undefined {
  if (option === "monitor") return "job control (`set -m`) is not supported by bmo's shell";
  const refused = /^(compat\d+|restricted_shell)$/.test(option);
  return refused ? `the option \`${option}\` is not supported by bmo's shell` : undefined;
}

export function setOption(options: Set<string>, option: string, on: boolean): void {
  if (options.has(option) === on) return;
  if (on) options.add(option);
  else options.delete(option);
  if (on && (option === "vi" || option === "emacs")) options.delete(option === "vi" ? "emacs" : "vi");
  if (option === "posix") setOption(options, "expand_aliases", on);
  if (option === "extdebug") for (const implied of ["errtrace", "functrace"]) setOption(options, implied, on);
  if (option === "posix" && on) options.add("inherit_errexit");
}
