// All that the declarations load on first use.
export { audit, renderAudit } from "./audit.ts";
export { cueLedger, renderCueLedger } from "./cue-ledger.ts";
export { writeIncident } from "./incident.ts";
export { journal, journalPosture } from "./journal.ts";
export { journalMarkdown, renderPosture } from "./journal-text.ts";
export { observe, renderObservability } from "./observability.ts";
export { warm } from "./statuses.ts";
