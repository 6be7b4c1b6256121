import type { Call } from "../../../agent/index.ts";
import type { Environment } from "../../../config/dirs.ts";
import type { Mask } from "../../../core/mask.ts";
import type { WebSettings } from "./settings.ts";

export interface WebParts {
  settings: WebSettings;
  env: Environment;
  mask: Mask;
}

/** The tool call that a request is made for. */
export type Errand = Pick<Call, "signal" | "authorize">;
