// An import of ripgrep's program gives the path of the copy that is embedded in bmo.
declare module "@vscode/ripgrep-*" {
  const path: string;
  export default path;
}
