/** The demo's simulated agent and person. Like real ones, each has only an HTTP client and a credential. */
import { Agent, ProxyAgent, request } from 'undici';

export interface Reply {
  status: number;
  json: {
    message?: string;
    error?: { code: string; reason?: string; approvals?: { id: string }[] };
  };
}

export function charge(pence: number, customer = 'cus_42'): string {
  return JSON.stringify({ customer, amount_pence: pence });
}

export type SampleAgent = (method: 'GET' | 'POST', path: string, body?: string) => Promise<Reply>;

export function sampleAgent(proxyUrl: string, ca: string, host: string): SampleAgent {
  const dispatcher = new ProxyAgent({ uri: proxyUrl, requestTls: { ca } });
  return async (method, path, body) => {
    const headers = { 'content-type': 'application/json' };
    const answer = await dispatcher.request({ origin: `https://${host}`, method, path, headers, body });
    return { status: answer.statusCode, json: (await answer.body.json()) as Reply['json'] };
  };
}

export type Person = <Answer>(method: 'GET' | 'POST' | 'PUT', path: string, json?: unknown) => Promise<Answer>;

export async function signIn(link: string): Promise<Person> {
  const dispatcher = new Agent();
  const signedIn = await request(link, { dispatcher });
  await signedIn.body.dump();
  const headers = { cookie: String(signedIn.headers['set-cookie']).split(';')[0], 'content-type': 'application/json' };
  return async <Answer>(method: string, path: string, json?: unknown) => {
    const { statusCode, body } = await request(new URL(path, link), {
      dispatcher,
      method,
      headers,
      body: JSON.stringify(json),
    });
    if (statusCode >= 300) throw new Error(`${method} ${path} answered ${statusCode}: ${await body.text()}`);
    return (await body.json()) as Answer;
  };
}
