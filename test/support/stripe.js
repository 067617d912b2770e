import { startUpstream } from './upstream.js';

/** As much of Stripe's API as its SDK needs: the balance, and a POST that makes an object of the form's fields. */
export async function startStripe(t) {
  const stripe = await startUpstream(t);
  stripe.respond = ({ method, url, body }, response) => {
    const [, object] = /^\/v1\/(\w+?)s?(\/|\?|$)/.exec(url) ?? [];
    const fields = method === 'POST' ? Object.fromEntries(new URLSearchParams(body)) : {};
    const id = `${object}_${stripe.received.length}`;
    const json = object
      ? { ...fields, id, object }
      : { error: { type: 'invalid_request_error', message: 'No such URL' } };
    response.writeHead(object ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(json));
  };
  /** For `new Stripe(key, options)`. */
  stripe.options = { host: 'localhost', port: Number(new URL(stripe.url).port) };
  return stripe;
}
