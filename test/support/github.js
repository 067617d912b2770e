import { startUpstream } from './upstream.js';

/** GitHub's REST API, for reading a pull request and merging it. */
export async function startGitHub(t) {
  const github = await startUpstream(t);
  github.respond = ({ method, url, body }, response) => {
    const answer = (status, json) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
    const [, number, merge] = /^\/repos\/[^/]+\/[^/]+\/pulls\/(\d+)(\/merge)?$/.exec(url) ?? [];
    if (number && !merge && method === 'GET') return answer(200, { number: Number(number), state: 'open' });
    if (merge && method === 'PUT') return answer(200, { merged: true, sha: JSON.parse(body || '{}').sha });
    return answer(404, { message: 'Not Found' });
  };
  return github;
}
