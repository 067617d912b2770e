/** Defines the API's error codes, their HTTP statuses and the body of an error response. */

const STATUS = {
  invalid_request: 400,
  unauthenticated: 401,
  proxy_auth_required: 401,
  forbidden: 403,
  agent_suspended: 403,
  not_found: 404,
  conflict: 409,
  protocol_mismatch: 426,
  too_many_attempts: 429,
  too_many_approvals: 429,
  too_many_proposals: 429,
  internal_error: 500,
  model_not_configured: 501,
  model_unavailable: 502,
  bad_model_reply: 502,
  database_unavailable: 503,
  kubernetes_unavailable: 503,
  starting: 503,
} as const;

/** An error response. Its body has the same shape as the proxy's refusals. */
export class ApiError extends Error {
  constructor(
    readonly code: keyof typeof STATUS,
    message: string,
    readonly details: Record<string, unknown> = {},
  ) {
    super(message);
  }

  get status(): number {
    return STATUS[this.code];
  }

  get body(): unknown {
    return {
      message: this.message,
      error: { type: 'countersign', code: this.code, message: this.message, ...this.details },
    };
  }
}

export function invalid(field: string, cause: string, details: Record<string, unknown> = {}): ApiError {
  return new ApiError('invalid_request', `${field}: ${cause}`, { fields: [{ field, message: cause }], ...details });
}

/**
 * Throws a 404 if the value is missing. A row in another workspace gets the same response as one that does not exist.
 */
export function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new ApiError('not_found', `There is no such ${what} in this workspace.`);
  return value;
}
