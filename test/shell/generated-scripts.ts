import * as fc from "fast-check";

/* Random scripts that use only builtins, `cat` and files in their own folder, and that always end. */

const pick = (text) => fc.constantFrom(...text.trim().split(/\s+/));

/** Joins arbitraries and plain text, as in `` join`echo ${word}` ``. */
const join = (texts, ...parts) => fc.tuple(...parts).map((values) => String.raw({ raw: texts }, ...values));
const several = (part, separator, most = 3) =>
  fc.array(part, { minLength: 1, maxLength: most }).map((parts) => parts.join(separator));

const scalar = pick("a b e u 1 2");
const parameter = fc.oneof(scalar, pick("list[1] list[-1] list[@] list[*] table[k] @ *"));
const pattern = several(pick(String.raw`* ? x y é [xy] [!x] [[:space:]] \* '*' "$a" $b : @(x|y) +(x) *(y|:)`), "");
const literal = fc.oneof(
  { weight: 8, arbitrary: pick(String.raw`x y z1 : - é \* \: '' "" 'x' "y" $'\t' * ? [xy] {x,y} {1..3}`) },
  fc.constantFrom("x\\ y", "'p q'"),
);

const { command } = fc.letrec((tie) => {
  const depth = (name) => ({ maxDepth: 3, depthSize: "small", depthIdentifier: name });
  const sum = tie("arithmetic");
  const expansion = fc.oneof(
    join`$${pick("a b e u 1 2 @ * # n ?")}`,
    join`\${${parameter}}`,
    join`\${#${parameter}}`,
    join`\${${scalar}${pick("- :- + :+")}${pick("x $a '$b' \"$b\" $e")}}`,
    join`\${${parameter}${pick("# ## % %%")}${pattern}}`,
    join`\${${parameter}${pick("/ // /# /%")}${pattern}/${pick("_ & $a '&' \"$b\"")}}`,
    join`\${${parameter}:${pick("1 2 (-1) (-2) 9")}${fc.constantFrom("", ":0", ":1", ":2")}}`,
    join`\${${parameter}${pick("^ ^^ ,, @Q @U")}}`,
    join`$((${sum}))`,
  );
  const body = tie("list");
  return {
    arithmetic: fc.oneof(
      depth("arithmetic"),
      pick("0 1 2 7 n m 010 0x1f 3#12 9223372036854775807 n++ --m"),
      join`${sum} ${pick("+ - * < <= == != & | ^ && || ,")} ${sum}`,
      join`(${sum}) ${pick("/ % << >> **")} ${pick("1 2 3")}`,
      join`${pick("- ! ~")}(${sum})`,
      join`(${sum} ? ${sum} : ${sum})`,
      join`(${pick("n m")} ${pick("= += *= ^=")} ${sum})`,
    ),
    word: several(fc.oneof(literal, expansion, join`"${expansion}"`, join`"<${expansion}>"`), "", 2),
    command: fc.oneof(
      depth("command"),
      { weight: 4, arbitrary: join`show ${several(tie("word"), " ")}` },
      { weight: 2, arbitrary: pick("true false") },
      join`${pick("a b list[2] table[k]")}${pick("= +=")}${fc.oneof(literal, join`"${expansion}"`)}`,
      join`list${pick("= +=")}(${several(tie("word"), " ")})`,
      join`set -- ${several(tie("word"), " ")}`,
      join`${fc.constantFrom("unset b", "unset 'list[1]'", "shift", "declare -p list table", "set -e", "set +e", "set -o pipefail")}`,
      join`read ${fc.constantFrom("a", "-r a b", "-a list", "-n 2 b")} <<<"${expansion}"`,
      join`printf '${pick("%s %5s %-4s| %.2s %q %b")}\\n' ${several(tie("word"), " ")}`,
      join`[[ "${expansion}" ${pick("== !=")} ${pattern} ]]`,
      join`[ "${expansion}" ${pick("= != -a -o")} "${expansion}" ]`,
      join`(( ${sum} ))`,
      join`${tie("command")} ${pick("&& ||")} ${tie("command")}`,
      join`{ ${body}; } | cat`,
      join`{ ${body}; } >out; cat out`,
      join`( ${body} )`,
      join`b=$(${body})`,
      join`if ${body}; then ${body}; else ${body}; fi`,
      join`for a in ${literal} ${literal}; do ${body}; ${pick(": break continue")}; done`,
      join`case "${expansion}" in (${pattern}) ${body} ${pick(";; ;& ;;&")} (*) ${body};; esac`,
      join`f() { local a=${literal}; ${body}; }; b=${literal} f ${literal}`,
    ),
    list: several(tie("command"), "; ", 2),
  };
});

const PRELUDE = `shopt -s extglob
show() { printf '[%s]' "$@"; echo " $?"; }
: >x; : >y; : >out
a='x y' b=' :x::é* ' e= n=3 m=-2 list=(x 'y z' 'x:y'); declare -A table=([k]='v w')
set -- 'p q' x:y`;

const separators = fc.constantFrom("", "", "IFS=:", "IFS=' :'", "unset IFS");

export const script = join`${fc.constant(PRELUDE)}\n${separators}\n${several(join`${command}; echo "status $?"`, "\n", 8)}`;
