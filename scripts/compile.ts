import { relative } from "node:path";
import { binary, compile } from "./binary.ts";

compile();
console.log(`Wrote ${relative(process.cwd(), binary)}`);
