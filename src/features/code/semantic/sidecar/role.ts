// This hidden argument starts bmo as the process which holds the embedding model and the vectors. main.ts loads this
// file at every start, so it imports nothing.
export const SIDECAR_ROLE = "--embedding-sidecar";
