import { expect, test } from "bun:test";
import { createProject, TYPICAL } from "./project.ts";

const { findMismatches, judge } = createProject(
  { ...TYPICAL, "bin/ls": "", "flags/-oout": "", "flags/a": "" },
  { links: { "out-link": "../outside", "notes-link": "../outside/notes.txt", "docs/away": "../../outside" } },
);

test("flags and scripts that only read need no prompt", async () => {
  const scripts = String.raw`
    sort -t, -k2 -rn README.md
    uniq -c README.md
    cut -d / -f1 README.md
    sed -E 's/[^.]*$//; s|[^/]|b|g; /x/!d; 5q' README.md
    sed -n -e 1p -e '$p' README.md
    sed -n '/a/,/b/{s/w/e/p;}' README.md
    awk '$3 > 5 { n++ } END { print n }' README.md
    awk '{ printf "%s | %s\n", $1, $2 }' README.md
    awk '/a|b/ { print $1 }' README.md
    jq --arg name /etc/passwd '.include' package.json
    grep -e /etc/passwd README.md
    grep /etc/passwd README.md
    date +%F
    ps aux
    cat - /dev/null < README.md > /dev/null 2>&1
    echo oops >&2
    diff <(sort README.md) <(sort CHANGELOG.md)
    /bin/cat README.md
    timeout 5 nice -n 3 env LC_ALL=C stdbuf -oL cat README.md
    time command cat README.md
    bash -c 'cd src && ls | head -3'
    bash -euo pipefail -c 'git status --short'
    export FOO=1; x=2; FOO=3 ls
    GIT_PAGER=cat git -C src -c color.ui=never log -3
    git config user.name
    cat README.md | xargs echo
    git branch --contains HEAD
    cd ../outside && pwd`;
  expect(await findMismatches("allow", scripts)).toEqual([]);
});

test("a flag or script that writes or runs something makes a command ask", async () => {
  const scripts = String.raw`
    sort -o out README.md
    sort -rno out README.md
    sort --out=out README.md
    sort --compress-program=sh README.md
    cd flags && sort *
    uniq README.md out
    xxd -r README.md out
    tree -o out
    tree -R -L 1
    tree -Lo 1 out
    xxd -ps README.md out
    ps -xe
    sed 's/[]/]/g;/w out/p' README.md
    file -C -m README.md
    wc --files0=README.md
    date -s tomorrow
    date 010100002030
    hostname other
    ps eww
    find . -delete
    find . -name x -fprint out
    find . -exec touch {} +
    find . -ok cat {} \;
    rg --pre sh x
    rg --hostname-bin=sh x
    rg -z x
    fd -x rm
    fd -Hx rm
    sed -i s/a/b/ README.md
    sed -ni p README.md
    sed --in-pl s/a/b/ README.md
    sed 'w out' README.md
    sed -n 's/a/b/w out' README.md
    sed 's/a/b/e' README.md
    sed -e p -e '1e id' README.md
    sed '1r notes' README.md
    sed 's/[/]/g;/w out/' README.md
    sed -f README.md README.md
    awk 'BEGIN { system("id") }'
    awk '{ print > "out" }' README.md
    awk '{ print ";" > "out" }' README.md
    awk '/"/ { print > "out" } /"/' README.md
    awk '{ print | "sh" }' README.md
    awk 'BEGIN { getline x < "f" }'
    awk 'BEGIN { ARGV[1] = "f"; ARGC = 2 } 1'
    awk -f README.md
    jq -n 'import "x" as $x; $x'
    git diff --output=out
    git log --outp=out
    git diff --ext-diff
    git grep -O x
    git log --show-signature
    git log --help
    git -c core.fsmonitor=x status
    git --exec-path=bin status
    git branch new
    git branch -D main
    git tag v1
    git stash
    git remote add a b
    git reflog expire --all
    git symbolic-ref HEAD refs/heads/x
    env time -o out ls
    setsid ls
    exec -c git status
    sudo ls
    kill 1
    yarn --version
    echo x > out
    ls &> out
    cat <> README.md
    { ls; } >> out
    find src | xargs uniq
    find src | xargs sed
    echo -i | xargs sed p README.md
    cat README.md | xargs cat
    find . -type f | xargs git log`;
  expect(await findMismatches("ask", scripts)).toEqual([]);
});

test("another shell's script is read-only only if nothing in it is out of sight", async () => {
  const scripts = String.raw`
    sh -c 'touch x'
    sh -c 'cat $FILE'
    sh -c 'cat $(echo x)'
    sh -c 'echo x > $OUT'
    bash -c 'echo $((x))'
    bash -c 'printf -v PATH bin; ls'
    bash -c 'PATH=bin; ls'
    sh -c 'echo &>/dev/null touch x'
    sh -c 'cd missing; cat README.md'
    sh -c 'cd README.md; cat x'
    sh -c 'cd src < missing; cat index.ts'
    sh -c 'true && cd src; cat index.ts'
    sh -c 'git status; echo hi | tee out'
    sh -c 'ls; ('
    zsh -c ls
    bash script.sh
    find . -type f -exec sh -c 'echo {}' \;`;
  expect(await findMismatches("ask", scripts)).toEqual([]);
});

test("a look-alike of a read-only command asks", async () => {
  const scripts = `
    ./bin/ls
    ../outside/ls
    PATH=bin ls
    PATH=$PWD/bin:$PATH ls
    export PATH=bin; ls
    env PATH=bin ls
    LD_PRELOAD=x.so cat README.md
    GIT_EXTERNAL_DIFF=x git diff
    HOME=. git status
    env -u GIT_CONFIG_COUNT git status
    env -i git status
    BASH_ENV=x bash -c ls
    RIPGREP_CONFIG_PATH=x rg a`;
  expect(await findMismatches("ask", scripts)).toEqual([]);
});

test("reading outside the workspace asks, through links too", async () => {
  const scripts = `
    cat ../outside/notes.txt
    cat notes-link
    cat out-link/../outside/notes.txt
    cat < notes-link
    cat ../outside/*
    ls ~
    git config --list
    ls out-link
    cd .. && ls
    cd out-link && cat notes.txt
    env -C ../outside cat notes.txt
    git -C ../outside log
    git diff ../outside/notes.txt README.md
    grep -f ../outside/notes.txt README.md
    grep -R x docs
    rg -L x docs
    find -L docs
    find . -name 'notes-*' | xargs cat
    cat /proc/self/cwd/README.md
    jq --rawfile a ../outside/notes.txt -n .
    source ../outside/notes.txt`;
  expect(await findMismatches("ask", scripts)).toEqual([]);
  expect(await findMismatches("allow", ["grep -r x docs", "rg x docs", "find docs"])).toEqual([]);
});

test("one prompt names exactly the parts that need it, wherever they stand", async () => {
  const script = `cd src && git log | head; f() { touch "a b"; }; f; echo $(mkdir x) > out
    cat <<EOF\n$(rm y)\nEOF\ntrap 'rmdir z' EXIT; eval 'make all'; timeout 5 sh -c 'ls; npm test'`;
  expect((await judge(script)).parts).toEqual([
    "run touch 'a b'",
    "run mkdir x",
    "write src/out",
    "run rm y",
    "run rmdir z",
    "run make all",
    "run npm test",
  ]);
});

test("what will be seen at exec causes no prompt yet, unless it is sure to need one", async () => {
  const later = `
    cat "$f"
    $CMD x
    echo x > $out
    git $sub
    sed -n "$range" README.md
    eval "$x"
    sh -c "$x"
    timeout 5 $CMD
    cd "$d" && grep -r x .
    PATH=$(pwd)/bin:$PATH ls
    trap cleanup EXIT; cleanup() { echo done; }`;
  expect(await findMismatches("allow", later)).toEqual([]);
  expect(await findMismatches("allow", "npm $task", { allowed_commands: ["npm test"] })).toEqual([]);
  expect((await judge("rm $x")).effects).toMatchObject([{ argv: ["rm"], rest: "later" }]);
});

test("a script that does not parse is never judged", async () => {
  await expect(judge("ls; (")).rejects.toThrow("syntax error");
});
