// This hidden argument starts bmo as the server of a container's or a host's files. main.ts loads this file at every
// start, so it must import nothing.
export const FILES_CHILD_ROLE = "--files-child";
