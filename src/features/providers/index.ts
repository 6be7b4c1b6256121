import type { Dirs, Environment } from "../../config/dirs.ts";
import type { Config } from "../../config/schema.ts";
import type { Feature } from "../../core/feature.ts";
import type { Mask } from "../../core/mask.ts";
import type { Router } from "../../providers/index.ts";
import type { Log } from "../../store/log.ts";

export interface ProviderParts {
  router: Router;
  config: Config;
  env: Environment;
  dirs: Dirs;
  root: string;
  log: Log;
  mask: Mask;
}

export function providersFeature(_parts: ProviderParts): Feature {
  return {};
}
