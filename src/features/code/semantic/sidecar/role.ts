/** The hidden argument that starts bmo as the process which holds the embedding model and the vectors. */
export const SIDECAR_ROLE = "--embedding-sidecar";
