/** Makes one HTTP call and collects its answer. */
import type { Dispatcher } from 'undici';

export interface Answer {
  statusCode: number;
  headers: Dispatcher.ResponseData['headers'];
  text: string;
}

/**
 * Fails once `timeoutMs` have passed or `signal` aborts, and a call that is still queued then is never sent.
 * undici's `request` with `AbortSignal.timeout` does the same, but makes a stream and a signal for each call. A sidecar
 * calls control for every gated request.
 */
export function call(
  pool: Dispatcher,
  request: Dispatcher.DispatchOptions,
  timeoutMs: number,
  signal: AbortSignal | undefined,
): Promise<Answer> {
  signal?.throwIfAborted();
  const answer: Answer = { statusCode: 0, headers: {}, text: '' };
  const chunks: Buffer[] = [];
  let started: Dispatcher.DispatchController | undefined;
  let failure: Error | undefined;

  return new Promise((resolve, reject) => {
    const stopWaiting = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
    };
    const fail = (error: Error): void => {
      if (failure) return;
      failure = error;
      stopWaiting();
      started?.abort(error);
      reject(error);
    };
    const onAbort = (): void => fail(signal!.reason as Error);
    const timer = setTimeout(() => fail(new Error(`control did not answer in ${timeoutMs} ms`)), timeoutMs).unref();
    signal?.addEventListener('abort', onAbort);

    pool.dispatch(request, {
      onRequestStart: (controller) => (failure ? controller.abort(failure) : (started = controller)),
      onResponseStart: (_, statusCode, headers) => Object.assign(answer, { statusCode, headers }),
      onResponseData: (_, chunk) => chunks.push(chunk),
      onResponseEnd() {
        stopWaiting();
        answer.text = Buffer.concat(chunks).toString();
        resolve(answer);
      },
      onResponseError: (_, error) => fail(error),
    });
  });
}
