/** An OAuth token endpoint that rotates its refresh token, and notes any that it is shown twice. */
import { setTimeout } from 'node:timers/promises';
import { folderWith, writeFiles } from '../support/folders.js';
import { startUpstream } from '../support/upstream.js';

/** How long a proxy keeps a secret that it has read from a file. */
const SECRET_CACHE_MS = 1000;

export async function startTokenServer(scope, journal) {
  const server = await startUpstream(scope);
  const secretsDir = folderWith();
  let minted = 0;
  let valid;
  let spent;

  function consent() {
    [valid, spent] = [`refresh-token-${++minted}`, new Set()];
    writeFiles(secretsDir, { api: `client-secret:${valid}` });
  }
  consent();

  const tokenServer = {
    url: `${server.url}/token`,
    secretsDir,
    /** Runs once the token has been rotated, and before the proxy hears of the new one. */
    onRotated: undefined,

    /** The operator supplies a new first token, as they must after one is lost. The earlier ones no longer matter. */
    startAfresh() {
      consent();
      return setTimeout(SECRET_CACHE_MS);
    },
    forget: () => void (spent = new Set()),
  };

  server.respond = async ({ body }, response) => {
    const shown = new URLSearchParams(body).get('refresh_token');
    const answer = (status, json) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    // A real server would take this for theft, and revoke the whole grant.
    if (spent.has(shown)) journal.mishaps.push({ kind: 'token_reused', detail: `${shown} was sent again` });
    if (shown !== valid) return answer(400, { error: 'invalid_grant' });
    spent.add(shown);
    valid = `refresh-token-${++minted}`;
    // It expires at once, so that each request needs a refresh.
    const tokens = { access_token: `access-token-${minted}`, refresh_token: valid, expires_in: 0.001 };
    await tokenServer.onRotated?.();
    return answer(200, tokens);
  };
  return tokenServer;
}
