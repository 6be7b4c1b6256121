import type { Grant } from "../../core/effect.ts";
import type { ApprovalAnswer, ApprovalRequest, Session, View } from "../../core/events.ts";
import type { Log } from "../../store/log.ts";

const sessionGrants: View<Grant[]> = {
  name: "sessionGrants",
  exactPaths: true,
  initial: () => [],
  on: { "grant.given": (all, { grants, scope }) => scope === "session" && all.push(...grants) },
};

/** What the user has asked bmo to remember, in their session and for the project. */
export class Grants {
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

  /** Reads the project's again, since another session may have added to them. */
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
