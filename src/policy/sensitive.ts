// Every name here is in lower case, as are the paths that it is compared with.

const anyOf = (...patterns: RegExp[]): RegExp => new RegExp(patterns.map(({ source }) => source).join("|"));

/** These files hold credentials, wherever they are. */
export const SECRET_FILE: RegExp = anyOf(
  /\/(\.env([._-][^/]+|rc)?~?|#\.env[^/]*#|[^/]+\.env|\.dev\.vars)$/,
  /\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfstate\.backup)$/,
  /\/id_(rsa|dsa|ecdsa|ed25519)([_-][^/.]+)?$/,
  /\/([._]netrc|\.npmrc|\.pypirc|\.pgpass|\.htpasswd|\.git-credentials|\.vault-token|\.s3cfg|kubeconfig)$/,
  /\/(\.?credentials|client_secret[^/]*|service[-_]?account([-_]?key)?)\.json$/,
  /\/\.?secrets\.(json|ya?ml|toml)$/,
  /\/(\.aws\/credentials|\.kube\/config|\.docker\/config\.json|\.ssh\/[^/]+|\.gnupg\/.+)$/,
  /^\/proc\/.+\/(environ|mem)$/,
  /^\/etc\/(g?shadow-?|ssh\/ssh_host_\w+_key)$/,
  /^(\/var)?\/run\/secrets\//,
);

/** These files are named like secrets and hold none: templates, source code, public keys, published packages. */
export const LOOKALIKE: RegExp = anyOf(
  /[./_-](example|sample|template|tmpl|dist|defaults|schema)(\.env)?$/,
  /\.([cm]?[jt]sx?|py|rb|go|rs|md|pub)$/,
  /\/(cacert|ca-bundle|ca-certificates|fullchain)\.pem$/,
  /\/templates\/secrets\.ya?ml$/,
  /\/(node_modules|site-packages)\//,
);

/** These are secret under the home folder. */
export const SECRET_AT_HOME: string[] = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".oci",
  ".password-store",
  ".config/gcloud",
  ".config/gh/hosts.yml",
  ".config/git/credentials",
  ".config/rclone",
  ".config/sops",
  ".cargo/credentials",
  ".cargo/credentials.toml",
  ".gem/credentials",
  ".m2/settings.xml",
  ".gradle/gradle.properties",
  ".terraform.d/credentials.tfrc.json",
  ".cache/huggingface/token",
  ".codex/auth.json",
  ".local/share/keyrings",
  "library/keychains",
  ".bash_history",
  ".zsh_history",
];

/** These are the settings of bmo and of git, wherever they are. */
export const PROTECTED_FILE: RegExp = anyOf(
  /\/\.?bmo\.(toml|json)$/,
  /\/([^/]*\.git|\.bare)\/((modules|worktrees)\/.+\/)?(config|config\.worktree|commondir|hooks(\/.*)?)$/,
  /^(\/private)?\/etc\/(profile|profile\.d\/.+|bash\.bashrc|bashrc|zshrc|zshenv|zprofile|zsh\/.+|gitconfig)$/,
);

/** Agents share skills in these folders under home. */
export const SKILLS_AT_HOME: string[] = [".agents/skills", ".claude/skills"];

/** These are protected under the home folder. */
export const PROTECTED_AT_HOME: string[] = [
  ...SKILLS_AT_HOME,
  ".ssh",
  ".profile",
  ".bashrc",
  ".bash_profile",
  ".bash_login",
  ".bash_logout",
  ".bash_aliases",
  ".zshrc",
  ".zshenv",
  ".zprofile",
  ".zlogin",
  ".zlogout",
  ".kshrc",
  ".cshrc",
  ".tcshrc",
  ".config/fish",
  ".config/nushell",
  ".config/powershell",
  "documents/powershell",
  "documents/windowspowershell",
  ".gitconfig",
  ".config/git/config",
];

export const DISK: RegExp =
  /^\/dev\/((sd|hd|vd|xvd)[a-z]+\d*|(nvme|mmcblk|md|dm-|r?disk)\d\w*|(mapper|disk|block)\/.+|root)$/;

/** Many projects have an `.npmrc` that only names a registry, or takes its token from a variable. */
export function holdsCredentials(npmrc: string): boolean {
  return /auth|token|password|key|secret|\/\/[^/\s]*@/i.test(npmrc.replace(/^.*=\$\{\w+\}\s*$/gm, ""));
}
