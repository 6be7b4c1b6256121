// These arguments and this variable tell a new bmo process which part of the shell to be. They are kept apart so that
// main.ts can read them without loading the shell.
/** This hidden argument starts bmo as the process in which an agent's scripts run. */
export const SHELL_CHILD_ROLE = "--shell-child";

/** This hidden option of `bmo shell` starts a program under the limits that `ulimit` set. */
export const LIMITER_OPTION = "--start-limited";

/** This hidden option of `bmo shell` supervises a program, which then runs only as long as the parent lives. */
export const SUPERVISOR_OPTION = "--keep-for-parent";

/** Setting this variable to `portable` selects the Windows back end anywhere. */
export const BACK_END_VARIABLE = "BMO_SHELL_IO";
