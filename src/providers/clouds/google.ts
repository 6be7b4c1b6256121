// Authorizes requests to Vertex with Google's application default credentials. It is loaded on demand.
import { GoogleAuth } from "google-auth-library";
import type { Environment } from "../../config/dirs.ts";
import type { RequestSigner } from "./cloud.ts";

export function createGoogleSigner(projectId: string, env: Environment): RequestSigner {
  const auth = new GoogleAuth({
    projectId,
    keyFilename: env.GOOGLE_APPLICATION_CREDENTIALS?.trim() || undefined,
    scopes: "https://www.googleapis.com/auth/cloud-platform",
    // With this fetch, tokens travel by the same proxy and certificate authorities as everything else.
    clientOptions: { transporterOptions: { fetchImplementation: fetch } },
  });
  return async ({ headers }) => {
    for (const [name, value] of await auth.getRequestHeaders()) headers.set(name, value);
  };
}
