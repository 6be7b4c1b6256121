// Bun loads this file before the tests. It compiles a stale binary, and removes the scratch folders afterwards.

import { afterAll, setDefaultTimeout } from "bun:test";
import { compileIfStale } from "../../scripts/binary.ts";
import { removeScratch } from "./scratch.ts";

compileIfStale({ quickly: true });
afterAll(removeScratch);

// A guard against hangs, far above what any test needs on a busy machine.
setDefaultTimeout(60_000);
