// The whole config's schema, with every feature's settings.
import { FEATURES } from "../../src/app.ts";
import { buildConfigSchema } from "../../src/config/schema.ts";

export const schema = buildConfigSchema(FEATURES.flatMap(({ settings = [] }) => settings));
