// The gate is the one place where a run's actions are judged by policy, put to the user and recorded.
import type { Effect, Grant } from "../core/effect.ts";
import { Refusal } from "../core/errors.ts";
import type { ApprovalAnswer, ApprovalRequest, Decision, Session, View } from "../core/events.ts";
import { newId } from "../core/hash.ts";
import type { ToolKind } from "../core/message.ts";
import { createQueue, unlessAborted } from "../core/waiting.ts";
import { decide, type Judgement } from "../policy/decide.ts";
import { describeEffect, describeGrant, isCoveredBy, mapToOriginalTree, toGrant } from "../policy/grants.ts";
import type { PolicyContext } from "../policy/rules.ts";
import type { Log } from "../store/log.ts";
import { findReadOnlyMode } from "./feature.ts";
import { requestApproval, UNANSWERED } from "./questions.ts";
import type { Run } from "./run.ts";

const DESIST = "Do not try to reach the same end another way.";

/** Every point of a feature that is about a tool call gets this same object, and so does the gate. */
export interface CallState {
  readonly callId: string;
  readonly tool: string;
  readonly kind?: ToolKind;
  /** The subject says in a line what the call is about, such as its path or command. */
  subject: string;
  input?: unknown;
  /** The tool declared these effects when the call was prepared. */
  effects: Effect[];
  /** The user has approved these effects during this call. */
  readonly approved: Effect[];
  /** The audit already holds these decisions for this call, so that a loop is recorded once. */
  readonly recorded: Set<string>;
  /** A guard wants the user to be asked for this reason, and they have not been asked yet. */
  doubt?: string;
  /** The call was allowed, and its tool is at work. */
  hasBegun?: boolean;
  /** The call has returned. A job that it left running cannot ask. */
  isOver?: boolean;
  /** The call does its job without these effects too, so refusing them does not stop the run. */
  isOptional?: boolean;
  /** The call has met this read-only mode. It holds for a job of the call's, whatever is approved later. */
  readOnlyMode?: string;
}

export function createCallState(call: Omit<CallState, "effects" | "approved" | "recorded">): CallState {
  return { ...call, effects: [], approved: [], recorded: new Set() };
}

/** The gate has refused a call, and has logged that decision. */
export class CallRefused extends Refusal {}

type Ruling = Pick<Decision, "action" | "rule" | "code" | "needsApproval">;

interface Judged extends Judgement {
  effect: Effect;
  action: string;
}

export class Gate {
  readonly #run: Run;
  /** The gate of the user's own run keeps the order of questions for all runs below it. */
  readonly #top: Gate;
  readonly #grants: Grants;
  /** Questions are put one at a time. */
  readonly #inTurn = createQueue();

  constructor(run: Run) {
    const { parent, session, agent } = run;
    this.#run = run;
    this.#top = parent ? parent.gate.#top : this;
    this.#grants = parent ? parent.gate.#grants : new Grants(session, agent.log, agent.rules.root);
    this.#grants.refresh();
  }

  /** With a `doubt`, the user is asked even about what policy allows. */
  async authorize(call: CallState, effects: Effect[], doubt?: string): Promise<void> {
    const isBare = doubt !== undefined && effects.length === 0;
    const judged = this.#judge(call, isBare ? [{ kind: "consent", text: `use ${call.tool}` }] : effects, doubt);
    const open = judged.filter((each) => each.outcome === "ask");
    if (open.length > 0) {
      const turn = this.#top.#inTurn(() => this.#settle(call, open, doubt));
      await unlessAborted(turn, this.#run.signal);
    }
    const allowed = judged.filter((each) => each.outcome === "allow");
    this.#record(call, allowed, true, "policy");
  }

  /** Says what policy would decide in code mode. It asks nobody, and records nothing. */
  preview(tool: string, effect: Effect): Judgement {
    this.#grants.refresh();
    return decide(effect, this.#run.agent.rules, this.#context(tool));
  }

  /** Records the refusal, and returns it for the caller to throw. */
  refuse(call: CallState, parts: Ruling[], by: Decision["by"], advice: string): Refusal {
    this.#record(call, parts, false, by);
    return new CallRefused(`Refused: ${parts.map(({ action, rule }) => `${action} (${rule})`).join("; ")}. ${advice}`);
  }

  /** Refuses, in a read-only mode, a tool whose changes are not declared as effects. */
  refuseIfReadOnly(call: CallState): void {
    const mode = this.#readOnlyMode(call);
    if (mode)
      throw this.refuse(call, [{ action: `use ${call.tool}`, rule: `${mode} mode changes nothing` }], "policy", DESIST);
  }

  #readOnlyMode(call: CallState): string | undefined {
    call.readOnlyMode ??= findReadOnlyMode(this.#run);
    return call.readOnlyMode;
  }

  #context(tool: string): PolicyContext {
    return { tool, grants: this.#grants.all(), spillFolder: this.#run.agent.spillFolder(this.#run.session.id) };
  }

  /** Judges each effect, and throws if any is denied. */
  #judge(call: CallState, effects: Effect[], doubt: string | undefined): Judged[] {
    const { rules, workspace } = this.#run.agent;
    const context = { ...this.#context(call.tool), readOnlyMode: this.#readOnlyMode(call) };
    const all = effects.map((effect): Judged => {
      const judged = { ...decide(effect, rules, context), effect, action: describeEffect(effect, workspace.cwd) };
      if (doubt && judged.outcome !== "deny") {
        const rule = judged.outcome === "ask" ? `${judged.rule}; ${doubt}` : doubt;
        return { ...judged, outcome: "ask", code: "hook", rule, everyTime: true };
      }
      const isApproved = judged.outcome === "ask" && call.approved.some((approved) => isCoveredBy(effect, approved));
      return isApproved
        ? { ...judged, outcome: "allow", code: "covered", rule: "approved earlier in this call" }
        : judged;
    });
    const denied = all.filter((each) => each.outcome === "deny");
    if (denied.length > 0) throw this.refuse(call, denied, "policy", DESIST);
    return all;
  }

  async #settle(call: CallState, waiting: Judged[], doubt: string | undefined): Promise<void> {
    this.#run.signal.throwIfAborted();
    // An answer given meanwhile, here or in another session, may have settled it.
    this.#grants.refresh();
    const judged = this.#judge(
      call,
      waiting.map((each) => each.effect),
      doubt,
    );
    const open = judged.filter((each) => each.outcome !== "allow");
    const settled = judged.filter((each) => each.outcome === "allow");
    this.#record(call, settled, true, "policy");
    if (open.length === 0) return;

    const distinct = [...new Map(open.map((each) => [each.action, each])).values()];
    const unanswered = distinct.map(({ action, rule, code }) => ({
      action,
      rule: `needs approval: ${rule}`,
      code,
      needsApproval: true,
    }));
    if (!this.#run.isAttended || call.isOver) {
      const advice = call.isOver
        ? "A background job cannot ask. Run that part in a call of its own."
        : "Nobody is here to approve it. Do what you can, and report this.";
      throw this.refuse(call, unanswered, "policy", advice);
    }

    const question = this.#question(call, distinct);
    const answer = await requestApproval(this.#run, question);
    if (answer.isUnanswered) {
      throw this.refuse(call, unanswered, "policy", `${UNANSWERED.reason} Do what you can, and report this.`);
    }
    const answered = distinct.map(({ action }) => ({ action, rule: `the user answered ${answer.choice}` }));
    if (answer.choice === "no") {
      throw this.refuse(call, answered, "user", answer.reason ? `They said: ${answer.reason}` : "Ask what they want.");
    }
    this.#grants.remember(answer, question);
    this.#record(call, answered, true, "user");
    call.approved.push(...open.map((each) => each.effect));
  }

  #question({ callId, tool, kind, subject }: CallState, open: Judged[]): ApprovalRequest {
    const grants = open.flatMap((each) =>
      each.everyTime ? [] : (toGrant(mapToOriginalTree(each.effect, this.#run.agent.rules)) ?? []),
    );
    const labelled = new Map(grants.map((grant) => [describeGrant(grant, this.#top.#run.agent.workspace.cwd), grant]));
    const allEdits = {
      tool,
      grants: [{ kind: "edits" } as const],
      spillFolder: this.#run.agent.spillFolder(this.#run.session.id),
    };
    const isPlainEdit = ({ effect, everyTime }: Judged): boolean =>
      !everyTime && effect.kind === "write" && decide(effect, this.#run.agent.rules, allEdits).outcome === "allow";
    return {
      id: newId("ask"),
      callId,
      tool,
      kind,
      subject,
      parts: open.map(({ action, rule, effect }) => ({ action, rule, effect })),
      remember: [...labelled].map(([label, grant]) => ({ label, grant })),
      offersAllEdits: open.every(isPlainEdit),
    };
  }

  #record(call: CallState, parts: Ruling[], allowed: boolean, by: Decision["by"]): void {
    const decisions: Decision[] = [];
    for (const { action, rule, code, needsApproval } of parts) {
      const key = `${allowed} ${action}`;
      if (!call.recorded.has(key)) decisions.push({ action, rule, allowed, by, code, needsApproval });
      call.recorded.add(key);
    }
    if (decisions.length === 0) return;
    const { callId, tool, isOptional } = call;
    this.#run.session.append("permission.decided", { callId, tool, decisions, isOptional });
  }
}

const sessionGrants: View<Grant[]> = {
  name: "sessionGrants",
  exactPaths: true,
  initial: () => [],
  on: { "grant.given": (all, { grants, scope }) => scope === "session" && all.push(...grants) },
};

/** Holds what the user has asked bmo to remember, in their session and for the project. */
class Grants {
  readonly #session: Session;
  readonly #log: Log;
  readonly #root: string;
  #ofProject: Grant[] = [];

  constructor(session: Session, log: Log, root: string) {
    this.#session = session;
    this.#log = log;
    this.#root = root;
  }

  all(): Grant[] {
    return [...this.#ofProject, ...this.#session.fold(sessionGrants)];
  }

  /** Reads the project's grants again, since another session may have added to them. */
  refresh(): void {
    this.#ofProject = this.#log.projectGrants(this.#root);
  }

  remember({ choice }: ApprovalAnswer, question: ApprovalRequest): void {
    const grants = question.remember.map((each) => each.grant);
    if (choice === "all_edits" && question.offersAllEdits) {
      this.#session.append("grant.given", { grants: [{ kind: "edits" }], scope: "session" });
    }
    if (choice === "session" || choice === "project") this.#session.append("grant.given", { grants, scope: choice });
    if (choice !== "project") return;
    for (const grant of grants) this.#log.addProjectGrant(this.#root, grant);
    this.refresh();
  }
}
