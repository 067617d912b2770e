/** Makes the POST requests that `countersign run` sends to control. */
import { SetupError } from '../../config/errors.js';

const TIMEOUT_MS = 15_000;
const UNKNOWN_ISSUER = /UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|SELF_SIGNED/;

interface Failure {
  message?: string;
  error?: { code?: string };
}

export class ControlError extends SetupError {
  constructor(
    message: string,
    /** Control's error code, or the system's (such as ECONNREFUSED) if control did not respond. */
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
      const message = UNKNOWN_ISSUER.test(cause.code ?? '')
        ? `The certificate of ${controlUrl} is not trusted (${cause.message}). Set NODE_EXTRA_CA_CERTS to its CA's file.`
        : `No Countersign answers at ${controlUrl} (${cause.message}). "countersign serve" starts one.`;
      throw new ControlError(message, cause.code);
    });
  if (status < 300) return json;
  throw new ControlError(`${controlUrl} answered ${status}: ${json.message}`, json.error?.code);
}
