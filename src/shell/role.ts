/** The hidden argument that starts bmo as the process in which an agent's scripts run. */
export const SHELL_CHILD_ROLE = "--shell-child";

/** The hidden option of `bmo shell` that starts a program under the limits that `ulimit` set. */
export const LIMITER_OPTION = "--start-limited";

/** The hidden option of `bmo shell` that keeps a program for as long as the parent lives. */
export const SUPERVISOR_OPTION = "--keep-for-parent";

/** Set to `portable` to use the Windows back end anywhere. */
export const BACK_END_VARIABLE = "BMO_SHELL_IO";
