import { A2A_PROTOCOL_VERSION, AgentCard } from "@a2a-js/sdk";
import { version } from "../../../../package.json";
import { type A2aServerSettings, RPC_PATH } from "../../../core/a2a.ts";

const DESCRIPTION = "A coding agent that works in one project.";
const CODING = { id: "coding", name: "Coding", description: "Reads, changes and tests code.", tags: ["code"] };

/** It tells a caller how to authenticate, so it needs no token. But for the address, every bmo has the same. */
export function publicCard(base: string): AgentCard {
  const url = base.replace(/\/+$/, "") + RPC_PATH;
  return AgentCard.fromJSON({
    name: "bmo",
    description: DESCRIPTION,
    version: "1",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: A2A_PROTOCOL_VERSION }],
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: true },
    securitySchemes: { token: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { token: { list: [] } } }],
    defaultInputModes: ["text/plain", "application/json"],
    defaultOutputModes: ["text/plain", "application/json"],
    skills: [CODING],
  });
}

/** For those who have the token. */
export function extendedCard(base: string, { description = DESCRIPTION, capabilities }: A2aServerSettings): AgentCard {
  const card = publicCard(base);
  const own = capabilities.map((name) => ({ id: name, name, description: name, tags: [name] }));
  const { skills } = own.length > 0 ? AgentCard.fromJSON({ skills: own }) : card;
  return { ...card, description, version, skills };
}
