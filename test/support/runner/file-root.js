/** The subtest of the file that is being loaded. The file takes it for tap's root, so its teardowns run when it ends. */
export const fileRoot = { t: undefined };
