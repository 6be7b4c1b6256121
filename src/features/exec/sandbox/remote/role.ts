/** The hidden argument that starts bmo as the server of a container's or a host's files. */
export const FILES_CHILD_ROLE = "--files-child";
