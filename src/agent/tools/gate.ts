import type { Effect } from "../../core/effect.ts";
import { Refusal } from "../../core/errors.ts";
import type { Decision, Question } from "../../core/events.ts";
import { type Run, readOnlyModeOf } from "../../core/feature.ts";
import { newId } from "../../core/hash.ts";
import type { ToolKind } from "../../core/message.ts";
import { oneAtATime } from "../../core/queue.ts";
import { unlessAborted } from "../../core/waiting.ts";
import { decide, type Judgement } from "../../policy/decide.ts";
import { describeEffect, describeGrant } from "../../policy/describe.ts";
import { grantFor, inOriginal, isCoveredBy } from "../../policy/grants.ts";
import type { Rules, Standing } from "../../policy/rules.ts";
import type { Log } from "../../store/log.ts";
import { ask, UNANSWERED } from "../questions.ts";
import { Grants } from "./grants.ts";

const DESIST = "Do not try to reach the same end another way.";

export interface GateParts {
  rules: Rules;
  log: Log;
  cwd: string;
  spillFolder: string;
  /** Whether someone is there to answer. */
  attended: boolean;
  /** That of the run whose sub-agent this one is. */
  parent?: Gate;
}

/** One tool call's dealings with the gate. */
export interface Pass {
  callId: string;
  tool: string;
  kind?: ToolKind;
  subject: string;
  /** What the user has approved during this call. */
  approved: Effect[];
  /** What the audit already holds for this call, so that a loop is recorded once. */
  recorded: Set<string>;
  /** The call has returned. A job that it left running cannot ask. */
  isOver: boolean;
  /** The call does its job without these effects too, so refusing them does not stop the run. */
  isOptional?: boolean;
  /** The read-only mode that the call has met. It holds for a job of the call's, whatever is approved later. */
  readOnlyMode?: string;
}

/** The gate has refused a call, and has logged that decision. */
export class CallRefused extends Refusal {}

type Ruling = Pick<Decision, "action" | "rule" | "code" | "needsApproval">;

interface Judged extends Judgement {
  effect: Effect;
  action: string;
}

/** The one place where a run's actions are judged, put to the user and recorded. */
export class Gate {
  readonly #run: Run;
  readonly #parts: GateParts;
  /** That of the user's own run, which keeps the order of questions for all below it. */
  readonly #top: Gate;
  readonly #grants: Grants;
  /** Questions are put one at a time. */
  readonly #inTurn = oneAtATime();

  constructor(run: Run, parts: GateParts) {
    this.#run = run;
    this.#parts = parts;
    this.#top = parts.parent ? parts.parent.#top : this;
    this.#grants = parts.parent ? parts.parent.#grants : new Grants(run.session, parts.log, parts.rules.root);
    this.#grants.refresh();
  }

  /** With a `doubt`, the user is asked even about what policy allows. */
  async authorize(pass: Pass, effects: Effect[], doubt?: string): Promise<void> {
    const isBare = doubt !== undefined && effects.length === 0;
    const judged = this.#judge(pass, isBare ? [{ kind: "consent", text: `use ${pass.tool}` }] : effects, doubt);
    const open = judged.filter((each) => each.outcome === "ask");
    if (open.length > 0) {
      const turn = this.#top.#inTurn(() => this.#settle(pass, open, doubt));
      await unlessAborted(turn, this.#run.signal);
    }
    const allowed = judged.filter((each) => each.outcome === "allow");
    this.#record(pass, allowed, true, "policy");
  }

  /** What policy would say in code mode. It asks nobody, and records nothing. */
  foresee(tool: string, effect: Effect): Judgement {
    this.#grants.refresh();
    return decide(effect, this.#parts.rules, this.#standing(tool));
  }

  /** Records the refusal, and returns it for the caller to throw. */
  refuse(pass: Pass, parts: Ruling[], by: Decision["by"], advice: string): Refusal {
    this.#record(pass, parts, false, by);
    return new CallRefused(`Refused: ${parts.map(({ action, rule }) => `${action} (${rule})`).join("; ")}. ${advice}`);
  }

  /** For a tool whose changes are no effects. */
  refuseIfReadOnly(pass: Pass): void {
    const mode = this.#readOnlyMode(pass);
    if (mode)
      throw this.refuse(pass, [{ action: `use ${pass.tool}`, rule: `${mode} mode changes nothing` }], "policy", DESIST);
  }

  #readOnlyMode(pass: Pass): string | undefined {
    pass.readOnlyMode ??= readOnlyModeOf(this.#run);
    return pass.readOnlyMode;
  }

  #standing(tool: string): Standing {
    return { tool, grants: this.#grants.all(), spillFolder: this.#parts.spillFolder };
  }

  /** Throws if any is denied. */
  #judge(pass: Pass, effects: Effect[], doubt: string | undefined): Judged[] {
    const { rules, cwd } = this.#parts;
    const standing = { ...this.#standing(pass.tool), readOnlyMode: this.#readOnlyMode(pass) };
    const all = effects.map((effect): Judged => {
      const judged = { ...decide(effect, rules, standing), effect, action: describeEffect(effect, cwd) };
      if (doubt && judged.outcome !== "deny") {
        const rule = judged.outcome === "ask" ? `${judged.rule}; ${doubt}` : doubt;
        return { ...judged, outcome: "ask", code: "hook", rule, everyTime: true };
      }
      const isApproved = judged.outcome === "ask" && pass.approved.some((approved) => isCoveredBy(effect, approved));
      return isApproved
        ? { ...judged, outcome: "allow", code: "covered", rule: "approved earlier in this call" }
        : judged;
    });
    const denied = all.filter((each) => each.outcome === "deny");
    if (denied.length > 0) throw this.refuse(pass, denied, "policy", DESIST);
    return all;
  }

  async #settle(pass: Pass, waiting: Judged[], doubt: string | undefined): Promise<void> {
    this.#run.signal.throwIfAborted();
    // An answer given meanwhile, here or in another session, may have settled it.
    this.#grants.refresh();
    const judged = this.#judge(
      pass,
      waiting.map((each) => each.effect),
      doubt,
    );
    const open = judged.filter((each) => each.outcome !== "allow");
    const settled = judged.filter((each) => each.outcome === "allow");
    this.#record(pass, settled, true, "policy");
    if (open.length === 0) return;

    const distinct = [...new Map(open.map((each) => [each.action, each])).values()];
    const unanswered = distinct.map(({ action, rule, code }) => ({
      action,
      rule: `needs approval: ${rule}`,
      code,
      needsApproval: true,
    }));
    if (!this.#parts.attended || pass.isOver) {
      const advice = pass.isOver
        ? "A background job cannot ask. Run that part in a call of its own."
        : "Nobody is here to approve it. Do what you can, and report this.";
      throw this.refuse(pass, unanswered, "policy", advice);
    }

    const question = this.#question(pass, distinct);
    const answer = await ask(this.#run, question);
    if (answer.isUnanswered) {
      throw this.refuse(pass, unanswered, "policy", `${UNANSWERED.reason} Do what you can, and report this.`);
    }
    const answered = distinct.map(({ action }) => ({ action, rule: `the user answered ${answer.choice}` }));
    if (answer.choice === "no") {
      throw this.refuse(pass, answered, "user", answer.reason ? `They said: ${answer.reason}` : "Ask what they want.");
    }
    this.#grants.remember(answer, question);
    this.#record(pass, answered, true, "user");
    pass.approved.push(...open.map((each) => each.effect));
  }

  #question({ callId, tool, kind, subject }: Pass, open: Judged[]): Question {
    const grants = open.flatMap((each) =>
      each.everyTime ? [] : (grantFor(inOriginal(each.effect, this.#parts.rules)) ?? []),
    );
    const labelled = new Map(grants.map((grant) => [describeGrant(grant, this.#top.#parts.cwd), grant]));
    const allEdits = { tool, grants: [{ kind: "edits" } as const], spillFolder: this.#parts.spillFolder };
    const isPlainEdit = ({ effect, everyTime }: Judged): boolean =>
      !everyTime && effect.kind === "write" && decide(effect, this.#parts.rules, allEdits).outcome === "allow";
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

  #record(pass: Pass, parts: Ruling[], allowed: boolean, by: Decision["by"]): void {
    const decisions: Decision[] = [];
    for (const { action, rule, code, needsApproval } of parts) {
      const key = `${allowed} ${action}`;
      if (!pass.recorded.has(key)) decisions.push({ action, rule, allowed, by, code, needsApproval });
      pass.recorded.add(key);
    }
    if (decisions.length === 0) return;
    const { callId, tool, isOptional } = pass;
    this.#run.session.append("permission.decided", { callId, tool, decisions, isOptional });
  }
}
