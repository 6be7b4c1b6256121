// An import of ripgrep's program, or of a WebAssembly file, gives the path of the copy that is embedded in bmo.
declare module "@vscode/ripgrep-*" {
  const path: string;
  export default path;
}

declare module "*.wasm" {
  const path: string;
  export default path;
}
