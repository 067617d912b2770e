import { SetupError } from '../../config/faults.js';

const TIMEOUT_MS = 15_000;

export class ControlError extends SetupError {
  constructor(
    message: string,
    /** Undefined if control gave no answer. */
    readonly status?: number,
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
    .then(async (response) => ({ status: response.status, json: (await response.json()) as T & { message?: string } }))
    .catch((error: Error) => {
      const cause = error.cause instanceof Error ? error.cause : error;
      throw new ControlError(
        `No Countersign answers at ${controlUrl} (${cause.message}). "countersign serve" starts one.`,
      );
    });
  if (status < 300) return json;
  throw new ControlError(`${controlUrl} answered ${status}: ${json.message}`, status);
}
