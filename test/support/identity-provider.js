import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { exportJWK, generateKeyPair } from 'jose';
import { Provider } from 'oidc-provider';
import { apiClient } from './api.js';
import { listenUntilEnd } from './upstream.js';

const CLIENT = { client_id: 'countersign', client_secret: 'the secret that the provider gave' };
export const SSO_VARIABLES = { COUNTERSIGN_SSO_CLIENT_SECRET: CLIENT.client_secret };

/** The provider's own pages load a font from another host. */
const LOGIN_PAGE = `<!doctype html><title>Acme ID</title>
<form method="post"><label>User name <input name="login"></label><button>Continue</button></form>`;

/**
 * A real OpenID provider, which this Countersign is then set to use. `accounts` holds each subject's claims.
 * They come from the userinfo endpoint, or with `inIdToken` from the ID token alone.
 */
export async function startProvider(t, countersign, { inIdToken = false } = {}) {
  const server = createServer();
  const issuer = `http://${(await listenUntilEnd(t, server)).replace('localhost', '127.0.0.1')}`;
  const accounts = {};
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const provider = new Provider(issuer, {
    clients: [{ ...CLIENT, redirect_uris: [`${countersign.control}/sso/callback`] }],
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ['signs the cookies of a test'] },
    claims: { email: ['email', 'email_verified', 'xms_edov'], profile: ['name'], groups: ['groups'] },
    features: { devInteractions: { enabled: false }, userinfo: { enabled: !inIdToken } },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
    renderError: (context, out) => void (context.body = out),
  });

  async function interact(request, response) {
    if (request.method === 'GET') return response.writeHead(200, { 'content-type': 'text/html' }).end(LOGIN_PAGE);
    const accountId = new URLSearchParams(await text(request)).get('login');
    if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope('openid email profile groups');
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  }
  const handle = provider.callback();
  server.on('request', (request, response) => {
    void (request.url.startsWith('/interaction/') ? interact : handle)(request, response);
  });

  countersign.files.settings.sso = { issuer, client_id: CLIENT.client_id, label: 'Acme ID', scopes: ['groups'] };
  await countersign.reload();

  let subjects = 0;
  return {
    issuer,
    accounts,
    /** A new account. Its claims can be changed between sign-ins. */
    account(groups, more) {
      const sub = `user${++subjects}`;
      const email = `${sub}@sso${server.address().port}.example.com`;
      return (accounts[sub] = { sub, email, email_verified: true, name: `User ${subjects}`, groups, ...more });
    },
  };
}

/** Keeps cookies, and takes one step of a redirect at a time. */
export function visitor(control) {
  const jar = new Map();
  const cookie = () => [...jar].map((pair) => pair.join('=')).join('; ');
  async function step(url, body) {
    const method = body ? 'POST' : 'GET';
    const answer = await fetch(url, { method, body, redirect: 'manual', headers: { cookie: cookie() } });
    for (const line of answer.headers.getSetCookie()) jar.set(...line.split(';')[0].split(/=(.*)/, 2));
    return new URL(answer.headers.get('location'), url).href;
  }
  return {
    /** Signs in at the provider, and gives the address to which it sends the browser back. */
    async begin({ sub }, next = '/') {
      const login = await step(await step(`${control}/sso/start?next=${encodeURIComponent(next)}`));
      return step(await step(login, new URLSearchParams({ login: sub })));
    },
    async finish(callback) {
      const landed = (await step(callback)).replace(control, '');
      return Object.assign(apiClient(control, { cookie: cookie() }), { landed });
    },
  };
}

export async function signOn(control, account, next) {
  const browser = visitor(control);
  return browser.finish(await browser.begin(account, next));
}
