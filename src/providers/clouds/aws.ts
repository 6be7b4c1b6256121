// Signs requests to Bedrock with AWS Signature Version 4. It is loaded on demand.
import { Sha256 } from "@aws-crypto/sha256-js";
import { SignatureV4, type SignatureV4Init } from "@smithy/signature-v4";
import type { Environment } from "../../config/dirs.ts";
import type { RequestSigner } from "./cloud.ts";

interface Scope {
  service: string;
  region: string;
  profile?: string;
}

export async function createAwsSigner({ service, region, profile }: Scope, env: Environment): Promise<RequestSigner> {
  const credentials = await loadCredentials(profile ?? env.AWS_PROFILE?.trim(), region, env);
  const signer = new SignatureV4({ service, region, credentials, sha256: Sha256 });
  return async ({ url, method, headers, body = "" }) => {
    // Given the body's hash, the signer need not work through megabytes in JavaScript.
    headers.set("x-amz-content-sha256", Bun.SHA256.hash(body, "hex"));
    const signed = await signer.sign({
      method,
      protocol: url.protocol,
      hostname: url.hostname,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: { ...Object.fromEntries(headers), host: url.host },
    });
    for (const [name, value] of Object.entries(signed.headers)) if (name !== "host") headers.set(name, value);
  };
}

/** As in AWS's own chain, a named profile wins over keys in the environment. */
async function loadCredentials(
  profile: string | undefined,
  region: string,
  env: Environment,
): Promise<SignatureV4Init["credentials"]> {
  const accessKeyId = env.AWS_ACCESS_KEY_ID?.trim();
  const secretAccessKey = env.AWS_SECRET_ACCESS_KEY?.trim();
  if (!profile && accessKeyId && secretAccessKey) {
    return { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN?.trim() || undefined };
  }
  const { defaultProvider } = await import("@aws-sdk/credential-provider-node");
  return defaultProvider({ profile: profile || undefined, clientConfig: { region } });
}
