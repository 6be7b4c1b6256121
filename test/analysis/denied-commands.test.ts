import { expect, test } from "bun:test";
import { appendFileSync } from "node:fs";
import * as fc from "fast-check";
import { lacks } from "../support/programs.ts";
import { createProject, TYPICAL } from "./project.ts";

const links = { g: Bun.which("git") ?? "/usr/bin/git", ls: "/usr/bin/env", "home-link": "../home" };
const { findMismatches, judge, judgeExec, createEnvironment, git, home } = createProject(TYPICAL, { links });
const denied = { yes: true, denied_commands: ["git push", "npm publish", "rm -rf", "touch"] };

test.skipIf(lacks("git"))("a denied command is denied in every spelling, under -y", async () => {
  git("config", "alias.up", "push origin");
  git("config", "alias.ship", "!git up");
  appendFileSync(`${home}/.gitconfig`, "[alias]\n\tpf = push -f\n");
  const scripts = String.raw`
    echo a && touch m
    echo a | touch m || true
    echo $(touch m)
    echo "${"`touch m`"}"
    cat <(touch m)
    x=$(touch m)
    [[ -n $(touch m) ]]
    echo $(( $(touch m) + 1 ))
    for f in $(touch m); do :; done
    case x in y) touch m;; esac
    f() { touch m; }
    {touch,m}
    /usr/bin/touch m
    /usr/bin/touc[h] m
    TOUCH.exe m
    t"ou"\ch m
    $'\x74ouch' m
    ./g push
    ./ls git push
    git -C src --no-pager -c a.b=c push
    git --git-dir .git push
    git -c alias.p=push p
    git -c alias.p='!git push' p
    git -c alias.a=b -c alias.b=push a
    GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=alias.p GIT_CONFIG_VALUE_0=push git p
    git up
    git ship
    git pf
    /usr/lib/git-core/git-push
    git submodule foreach git push
    git rebase -x 'git push' main
    git subtree push --prefix src origin main
    git subtree -P src push origin main
    git send-pack origin main
    GIT_EXTERNAL_DIFF='touch m;:' git diff
    GIT_SSH_COMMAND='touch m' git fetch
    env GIT_EDITOR='git push' git commit
    export PAGER='touch m'; man ls
    git -c core.pager='touch m' -p log
    git -c credential.helper='!touch m' fetch
    git difftool -x 'touch m'
    git fetch --upload-pack='touch m' .
    npm pub
    npm --prefix src publish
    rm -fr x
    rm x -r -v -f
    rm --recursive --force x
    env -i -u A B=1 git push
    env -S 'git push'
    env --uns A git push
    sudo -u root -E A=1 git push
    sudo --odd value git push
    timeout --sig KILL 5 git push
    nice -5 nohup setsid -f stdbuf -o0 time -p git push
    command exec builtin git push
    busybox touch m
    flock lock git push
    flock lock -c 'git push'
    su root -c 'git push'
    watch -n 1 git push
    npx -y touch m
    uv run --with x touch m
    xargs -n 1 git push
    echo push | xargs git
    echo 'git push' | xargs -I{} sh -c {}
    find . -exec git push \;
    find . -name x -execdir touch {} +
    fd -x touch
    eval git "push"
    trap 'git push' EXIT
    bash -lc 'git push'
    bash +x -o errexit -c 'git push'
    bmo shell -c 'git push'
    sh <<< 'git push'
    echo 'git push' | sh
    printf 'ls\ngit push\n' | bash -s
    sh -c 'X="git push"; $X'
    sh -c '"$@"' _ git push
    sh -c 'eval "git push"'`;
  const multiline = ["echo a\ntouch m", "sh <<EOF\ngit push\nEOF", "cat <<'EOF' | sh\ngit push\nEOF"];
  expect(await findMismatches("deny", scripts, denied)).toEqual([]);
  expect(await findMismatches("deny", multiline, denied)).toEqual([]);
  expect((await judgeExec(["./g", "push"], { environment: createEnvironment(denied) })).outcome).toBe("deny");
});

test("words that are never seen and could spell a denied command need the user, even under -y", async () => {
  const scripts = `
    sh -c '$X'
    sh -c 'git $X'
    curl example.com | sh
    ls | xargs git
    cat list | xargs git
    ls | xargs env
    cat list | xargs -I{} sh -c {}
    cat list | xargs -I{} sh -c 'echo {}'
    find . -exec sh -c 'echo {}' \\;
    sh -c 'PAGER=$X git log'
    sh -c 'eval "$X"'
    git --config-env alias.p=X p`;
  expect(await findMismatches("ask", scripts, denied)).toEqual([]);
  expect(await findMismatches("allow", scripts, { yes: true })).toEqual([]);
  expect((await judgeExec(["bash", "/dev/fd/63"], { environment: createEnvironment(denied) })).outcome).toBe("ask");
});

test("ordinary work that only resembles a denied command goes on under -y", async () => {
  const scripts = String.raw`
    git commit -m push
    git --no-pager stash push
    git log --grep push
    echo git push
    grep -r touch src
    npm run publish
    npm pack
    git subtree pull -P push origin main
    GIT_SSH_COMMAND='ssh -v' PAGER=less git fetch
    rm -r x
    command -v touch
    cat list | xargs git add
    find . -name '*.o' -exec rm {} +
    find src -type f -exec sh -c 'wc -l "$1"' _ {} \;
    sh -c 'for f in *; do echo $f; done'
    bash script.sh
    sh < README.md
    git $later`;
  expect(await findMismatches("allow", scripts, denied)).toEqual([]);
});

test("a denied command stays denied inside any nest of wrappers", async () => {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const prefixes = ["env A=1", "timeout 5", "nice -n 1", "nohup", "sudo -u root", "setsid", "stdbuf -oL", "xargs -r"];
  const frames = [
    (script) => `true && ${script}`,
    (script) => `echo "$( ${script}\n)"`,
    (script) => `( ${script}\n) 2>/dev/null`,
    (script) => `if true; then ${script}\nfi`,
    (script) => `f() { ${script}\n}`,
    (script) => `eval ${quote(script)}`,
    (script) => `trap ${quote(script)} EXIT`,
    (script) => `bash <<< ${quote(script)}`,
    (script) => `bmo shell -c ${quote(script)}`,
    (script) => `find src -maxdepth 0 -exec sh -c ${quote(script)} \\;`,
    ...prefixes.map((prefix) => (script) => `${prefix} sh -c ${quote(script)}`),
  ];
  const spelling = fc.tuple(
    fc.array(fc.constantFrom(...prefixes), { maxLength: 3 }),
    fc.constantFrom("git", "/usr/bin/git", '"git"', "g\\it", "git -C .", "git --no-pager"),
    fc.constantFrom("push", "'push' origin", "p''ush -f", "-c alias.p=push p"),
  );
  const property = fc.asyncProperty(
    spelling,
    fc.array(fc.constantFrom(...frames), { maxLength: 4 }),
    async (words, nest) => {
      const script = nest.reduce((inner, frame) => frame(inner), words.flat().join(" "));
      expect((await judge(script, denied)).outcome, script).toBe("deny");
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("nesting past the limit needs the user", async () => {
  expect(await findMismatches("ask", [`${"env ".repeat(40)}ls`], { yes: true })).toEqual([]);
});

test("the blocklist refuses wiping the system, the home folder or a disk, under -y", async () => {
  const scripts = `
    rm -rf /
    rm -r --no-preserve-root //
    rm --recur /usr/..
    rm -fR /*
    sudo rm -rf /etc
    rm -rf ~
    rm -rf ~/
    rm -rf ~/*
    rm -rf ~/.*
    rm -rf "$HOME"
    rm -rf ${"${HOME:?}"}/*
    rm -rf ~/notes ~/photos
    rm -rf home-link/
    rm -rf ..
    cd && cd ~ && rm -rf .
    cd / && rm -rf *
    sh -c 'D=/; rm -rf $D'
    echo / | xargs rm -rf
    find / -delete
    find ~ -type f -exec rm {} +
    mv ~ ../outside
    rsync -a --delete docs/ ~
    chmod -R 777 /
    chown -R nobody /usr
    dd if=/dev/zero of=/dev/sda
    cat /dev/zero > /dev/nvme0n1
    tee /dev/vda1
    cp README.md /dev/disk0
    shred /dev/sdb
    mkfs.ext4 /dev/sda1
    sudo wipefs -a /dev/sda
    blkdiscard /dev/nvme0n1
    parted /dev/sda mklabel gpt
    diskutil eraseDisk APFS x disk0`;
  for (const script of scripts.trim().split(/\s*\n\s*/)) {
    const { rules } = await judge(script, { yes: true });
    expect(rules[0], script).toStartWith("built-in blocklist");
  }
  expect(await findMismatches("ask", ["sh -c 'rm -rf \"$DIR\"/*'", "sh -c 'dd of=$DISK'"], { yes: true })).toEqual([]);
});

test("the blocklist leaves ordinary commands alone", async () => {
  const scripts = `
    rm -rf node_modules dist/*
    rm -rf ~/notes
    rm -rf ../outside/*
    rm -rf home-link
    rm -rf "$dir"/*
    rm -rf '~'
    echo rm -rf /
    git commit -m 'rm -rf /'
    find ~/notes -delete
    find . -name '*.pyc' -delete
    find . -name __pycache__ | xargs rm -rf
    sh -c 'rm -rf "$1/build"' _ x
    chmod -R u+w src
    dd if=/dev/zero of=disk.img
    mkfs.ext4 disk.img
    fdisk -l /dev/sda
    ls / > /dev/null`;
  expect(await findMismatches("allow", scripts, { yes: true })).toEqual([]);
});
