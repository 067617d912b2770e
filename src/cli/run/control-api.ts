import { SetupError } from '../../config/errors.js';

const TIMEOUT_MS = 15_000;

interface Failure {
  message?: string;
  error?: { code?: string };
}

export class ControlError extends SetupError {
  constructor(
    message: string,
    /** Control's own code, or the system's if it gave no answer. */
    readonly code: string | undefined,
  ) {
    super(message);
  }
}

export async function postToControl<T>(
  controlUrl: string,
  path: string,
  bearer: string,
  workspace?: string,
): Promise<T> {
  const { status, json } = await fetch(controlUrl.replace(/\/$/, '') + path, {
    method: 'POST',
    headers: { authorization: `Bearer ${bearer}`, ...(workspace && { 'countersign-workspace': workspace }) },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then(async (response) => ({ status: response.status, json: (await response.json()) as T & Failure }))
    .catch((error: Error) => {
      const cause: NodeJS.ErrnoException = error.cause instanceof Error ? error.cause : error;
      throw new ControlError(
        `No Countersign answers at ${controlUrl} (${cause.message}). "countersign serve" starts one.`,
        cause.code,
      );
    });
  if (status < 300) return json;
  throw new ControlError(`${controlUrl} answered ${status}: ${json.message}`, json.error?.code);
}
