/** The hidden argument that starts bmo as the process in which an agent's scripts run. */
export const SHELL_CHILD_ROLE = "--shell-child";
