/** The compiler knows its target's platform, so it embeds one of these files and drops the other branches. */
export async function embeddedRipgrep(): Promise<{ default: string }> {
  if (process.platform === "win32") return import("@vscode/ripgrep-win32-x64/bin/rg.exe", { with: { type: "file" } });
  if (process.platform === "darwin") {
    if (process.arch === "arm64") return import("@vscode/ripgrep-darwin-arm64/bin/rg", { with: { type: "file" } });
    return import("@vscode/ripgrep-darwin-x64/bin/rg", { with: { type: "file" } });
  }
  if (process.arch === "arm64") return import("@vscode/ripgrep-linux-arm64/bin/rg", { with: { type: "file" } });
  return import("@vscode/ripgrep-linux-x64/bin/rg", { with: { type: "file" } });
}
