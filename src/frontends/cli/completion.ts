// This file writes the scripts that `bmo completion` prints for bash, zsh and fish.
import type { CAC, Command } from "cac";
import { UsageProblem } from "../../core/errors.ts";
import { quoteForShell } from "../../core/format.ts";

const SCRIPT_BUILDERS = new Map([
  ["bash", buildBashScript],
  ["zsh", buildZshScript],
  ["fish", buildFishScript],
]);

/** A value is one of a few words, a path, or any text. */
type Value = string[] | "file" | "dir" | "text";

interface Flag {
  /** The names are as typed: `-y`, `--auto-approve`. */
  names: string[];
  description: string;
  /** A switch has no value. */
  value?: Value;
}

/** A node lists what may follow a command, or the first words of one. */
interface CommandNode {
  /** These are the words so far, such as `bmo session list`. */
  words: string;
  next: { word: string; description: string }[];
  flags: Flag[];
  argument: Value;
}

/** Builds a script that holds every word that it offers, so that completing starts no program and reads no config. */
export function buildCompletionScript(cli: CAC, words: string[]): string {
  const build = SCRIPT_BUILDERS.get(words.join(" ").toLowerCase());
  if (!build) throw new UsageProblem("Name a shell: bmo completion bash, zsh or fish.");
  return build(listCommandNodes(cli));
}

function listCommandNodes(cli: CAC): CommandNode[] {
  const commands = new Map(cli.commands.map((command) => [`bmo ${command.name}`.trim(), command]));
  const all = [...new Set([...commands.keys()].flatMap(listPrefixes))].sort();
  const following = (words: string): string[] =>
    all.filter((each) => listPrefixes(each).at(-2) === words).map((each) => each.slice(words.length + 1));
  return all.map((words) => {
    const command = commands.get(words);
    const next = following(words).map((word) => ({
      word,
      description: commands.get(`${words} ${word}`)?.description ?? following(`${words} ${word}`).join(", "),
    }));
    const flags = [...(command?.options ?? []), ...cli.globalCommand.options].map(toFlag);
    return { words, next, flags, argument: parsePlaceholder(command?.args[0]?.value ?? "") };
  });
}

function listPrefixes(name: string): string[] {
  return name.split(" ").map((_, index, words) => words.slice(0, index + 1).join(" "));
}

function toFlag({ rawName, description }: Command["options"][number]): Flag {
  const [names = "", placeholder] = rawName.split(/ <|>/);
  const value = placeholder === undefined ? undefined : parsePlaceholder(placeholder);
  return { names: names.split(", "), description, value };
}

function parsePlaceholder(placeholder: string): Value {
  if (placeholder.includes("|")) return placeholder.split("|");
  return placeholder === "file" || placeholder === "dir" ? placeholder : "text";
}

/** Writes a value for a script: its words, or its kind after a colon. */
function formatValue(value: Value): string {
  return Array.isArray(value) ? value.join(" ") : `:${value}`;
}

/**
 * Writes two functions for bash and zsh. `_bmo_stop` runs a node's case, and fails for other words. `_bmo_value` sets
 * `value` to what a command's flag takes, and fails for a switch.
 */
function formatLookups(nodes: CommandNode[], formatCase: (node: CommandNode) => string): string {
  return `${formatLookup("_bmo_stop", "$1", nodes.map(formatCase))}\n\n${formatLookup("_bmo_value", '"$1 $2"', formatValueCases(nodes))}`;
}

function formatLookup(name: string, subject: string, cases: string[]): string {
  return `${name}() {\n  case ${subject} in\n${cases.join("\n")}\n    *) return 1 ;;\n  esac\n}`;
}

/** Lists each flag that takes a value, after its command, as in `bmo run --model`. */
function listValueFlags(nodes: CommandNode[]): { at: string; value: Value }[] {
  return nodes.flatMap(({ words, flags }) =>
    flags.flatMap(({ names, value }) => (value ? names.map((name) => ({ at: `${words} ${name}`, value })) : [])),
  );
}

function formatValueCases(nodes: CommandNode[]): string[] {
  return [...Map.groupBy(listValueFlags(nodes), ({ value }) => formatValue(value))].map(
    ([value, group]) =>
      `    ${group.map(({ at }) => quoteForShell(at)).join(" | \\\n    ")}) value=${quoteForShell(value)} ;;`,
  );
}

function formatBashCase({ words, next, flags, argument }: CommandNode): string {
  const commands = quoteForShell(next.map(({ word }) => word).join(" "));
  const names = quoteForShell(flags.flatMap((flag) => flag.names).join(" "));
  return `    ${quoteForShell(words)}) commands=${commands} flags=${names} argument=${quoteForShell(formatValue(argument))} ;;`;
}

/** The script allows for bash's splitting of `--flag=value` and `host:port` into three words each. */
function buildBashScript(nodes: CommandNode[]): string {
  return `# Completion for bmo in bash.
${formatLookups(nodes, formatBashCase)}

_bmo() {
  local at=bmo current=\${COMP_WORDS[COMP_CWORD]} value= commands flags argument word index
  _bmo_stop bmo
  COMPREPLY=()
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=\${COMP_WORDS[index]}
    if [[ $word == [=:] ]]; then value=\${value:-:text}
    elif [[ $value ]]; then value=
    elif [[ $word == -- ]]; then return 0
    elif [[ $word == -* ]]; then _bmo_value "$at" "$word"
    elif [[ $commands && $word != *' '* ]] && _bmo_stop "$at $word"; then at="$at $word"
    else commands= argument=:text
    fi
  done
  [[ $value && $current == = ]] && current=
  if [[ $value ]]; then :
  elif [[ $current == -* ]]; then value=$flags
  else value=\${commands:-$argument}
  fi
  case $value in
    :file) compopt -o default 2>/dev/null ;;
    :dir) compopt -o dirnames 2>/dev/null ;;
    :text) ;;
    *) while read -r word; do COMPREPLY+=("$word"); done < <(compgen -W "$value" -- "$current") ;;
  esac
  return 0
}

complete -F _bmo bmo`;
}

function formatZshCase({ words, next, flags, argument }: CommandNode): string {
  const described = (name: string, description: string): string => quoteForShell(`${name}:${description}`);
  return `    ${quoteForShell(words)})
      subcommands=(${next.map(({ word, description }) => described(word, description)).join(" ")})
      flags=(${flags.flatMap(({ names, description }) => names.map((name) => described(name, description))).join(" ")})
      argument=${quoteForShell(formatValue(argument))} ;;`;
}

/** The script works both when it is sourced and as the file `_bmo` in `fpath`. */
function buildZshScript(nodes: CommandNode[]): string {
  return `#compdef bmo
# Completion for bmo in zsh.
${formatLookups(nodes, formatZshCase)}

_bmo() {
  local at=bmo value= argument word
  local -a subcommands flags
  _bmo_stop bmo
  for word in "\${(@)words[2,CURRENT-1]}"; do
    if [[ -n $value ]]; then value=
    elif [[ $word == -- ]]; then return 1
    elif [[ $word == -* ]]; then _bmo_value "$at" "$word"
    elif (( $#subcommands )) && [[ $word != *' '* ]] && _bmo_stop "$at $word"; then at="$at $word"
    else subcommands=() argument=:text
    fi
  done
  if [[ -n $value ]]; then :
  elif [[ $PREFIX == --*=* ]] && _bmo_value "$at" "\${PREFIX%%=*}"; then compset -P 1 '*='
  elif [[ $PREFIX == -* ]]; then _describe -t options flag flags; return
  elif (( $#subcommands )); then _describe -t commands command subcommands; return
  else value=$argument
  fi
  case $value in
    :file) _files ;;
    :dir) _files -/ ;;
    :text) return 1 ;;
    *) compadd -- \${=value} ;;
  esac
}

if [[ $funcstack[1] == _bmo ]]; then _bmo "$@"; else compdef _bmo bmo; fi`;
}

function quoteForFish(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

function formatFishValue(value: Value): string[] {
  if (value === "text") return [];
  if (value === "file") return ["-F"];
  return ["-a", quoteForFish(value === "dir" ? "(__fish_complete_directories (commandline -ct) '')" : value.join(" "))];
}

function formatFishFlag({ names, description, value }: Flag): string[] {
  const spelled = names.map((name) => (name.startsWith("--") ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`));
  const taken = value ? [value === "file" ? "-r" : "-x", ...formatFishValue(value)] : [];
  return [...spelled, ...taken, "-d", quoteForFish(description)];
}

function formatFishLines({ words, next, flags, argument }: CommandNode): string[] {
  const line = (test: string, options: string[]): string =>
    ["complete -c bmo -n", quoteForFish(`${test} ${words}`), ...options].join(" ");
  return [
    ...next.map(({ word, description }) => line("__bmo_right_after", ["-a", word, "-d", quoteForFish(description)])),
    ...flags.map((flag) => line("__bmo_within", formatFishFlag(flag))),
    ...(argument === "text" ? [] : [line("__bmo_right_after", formatFishValue(argument))]),
  ];
}

function buildFishScript(nodes: CommandNode[]): string {
  const takers = listValueFlags(nodes).map(({ at }) => quoteForFish(at));
  return `# Completion for bmo in fish.
# Sets __bmo_at to the command typed so far, and __bmo_is_past if an argument follows it.
function __bmo_walk
    set -l line (commandline -opc)
    set -q __bmo_line; and test "$line" = "$__bmo_line"; and return
    set -l stops ${nodes.map(({ words }) => quoteForFish(words)).join(" ")}
    set -l takers ${takers.join(" ")}
    set -l is_value no
    set -g __bmo_line $line
    set -g __bmo_at bmo
    set -g __bmo_is_past no
    for word in $line[2..]
        if test $is_value = yes
            set is_value no
        else if test "$word" = --
            set __bmo_is_past yes
        else if string match -q -- '-*' $word
            contains -- "$__bmo_at $word" $takers; and set is_value yes
        else if test $__bmo_is_past = no; and contains -- "$__bmo_at $word" $stops
            set __bmo_at "$__bmo_at $word"
        else
            set __bmo_is_past yes
        end
    end
end

function __bmo_within
    __bmo_walk
    test "$__bmo_at" = "$argv"
end

function __bmo_right_after
    __bmo_within $argv; and test $__bmo_is_past = no
end

complete -c bmo -e
complete -c bmo -f
${nodes.flatMap(formatFishLines).join("\n")}`;
}
