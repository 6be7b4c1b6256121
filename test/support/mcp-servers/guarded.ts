// This file provides an MCP server that needs an OAuth login, along with its issuer.

import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";

/** A server behind OAuth, with an issuer that accepts each refresh token once. */
export function serveGuarded() {
  const state = { serial: 0, isExpired: false, refreshes: 0, refusals: 0, isDown: false, isRevoked: false };
  /** The issuer awaits `beforeRefresh` before it answers a refresh. */
  const hooks = { beforeRefresh: async () => {} };
  const accessToken = () => `access-token-number-${state.serial}`;
  const refreshToken = () => `refresh-token-number-${state.serial}`;

  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "guarded", version: "1" });
    server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: `You hold ${accessToken()}` }] }));
    return server;
  });

  async function issue(form: URLSearchParams) {
    if (form.get("grant_type") === "refresh_token") {
      if (state.isDown) return new Response("Try later", { status: 503 });
      state.refreshes++;
      await hooks.beforeRefresh();
      const isValid = form.get("refresh_token") === refreshToken() && !state.isRevoked;
      if (!isValid) return Response.json({ error: "invalid_grant" }, { status: 400 });
    }
    state.serial++;
    state.isExpired = false;
    return Response.json({ token_type: "Bearer", access_token: accessToken(), refresh_token: refreshToken() });
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: {
      "/.well-known/oauth-protected-resource/mcp": () =>
        Response.json({ resource: `${origin}/mcp`, authorization_servers: [origin] }),
      "/.well-known/oauth-authorization-server": () =>
        Response.json({
          issuer: origin,
          authorization_endpoint: `${origin}/authorize`,
          token_endpoint: `${origin}/token`,
          registration_endpoint: `${origin}/register`,
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"],
        }),
      "/register": async (request) => Response.json({ ...(await request.json()), client_id: "registered" }),
      "/authorize": (request) => {
        const query = new URL(request.url).searchParams;
        return Response.redirect(`${query.get("redirect_uri")}?code=agreed&state=${query.get("state")}`);
      },
      "/token": async (request) => issue(new URLSearchParams(await request.text())),
      "/mcp": (request) => {
        const isValid = request.headers.get("authorization") === `Bearer ${accessToken()}` && !state.isExpired;
        if (isValid) return handler.fetch(request);
        state.refusals++;
        return new Response("", { status: 401, headers: { "www-authenticate": 'Bearer error="invalid_token"' } });
      },
    },
  });
  const { origin } = server.url;
  return { url: `${origin}/mcp`, state, hooks, [Symbol.asyncDispose]: () => server.stop(true) };
}
