import { Agent, request } from 'undici';

const dispatcher = new Agent({ keepAliveTimeout: 1000, keepAliveMaxTimeout: 1000 });

/** A caller of the API. `call` gives any answer; the others throw unless it succeeded, and give its JSON. */
export function apiClient(control, headers = {}) {
  const call = async (method, path, json, more = {}) => {
    const answer = await request(control + path, {
      dispatcher,
      method,
      headers: { ...headers, ...(json !== undefined && { 'content-type': 'application/json' }), ...more },
      body: typeof json === 'string' ? json : JSON.stringify(json),
    });
    const text = await answer.body.text();
    const isJson = answer.headers['content-type']?.startsWith('application/json');
    return { status: answer.statusCode, headers: answer.headers, text, json: isJson ? JSON.parse(text) : undefined };
  };
  const succeeding = (method) => async (path, json) => {
    const answer = await call(method, path, json);
    if (answer.status >= 300) throw new Error(`${method} ${path} answered ${answer.status}: ${answer.text}`);
    return answer.json;
  };
  const api = {
    call,
    get: succeeding('GET'),
    post: succeeding('POST'),
    put: succeeding('PUT'),
    delete: succeeding('DELETE'),
    list: async (path) => (await api.get(`${path}${path.includes('?') ? '&' : '?'}limit=500`)).items,
    in: (workspace) => apiClient(control, { ...headers, 'countersign-workspace': workspace }),
  };
  return api;
}

export const withKey = (control, key) => apiClient(control, { authorization: `Bearer ${key}` });

export function withCookieOf(control, answer) {
  if (!answer.headers['set-cookie']) throw new Error(`not signed in: ${answer.status} ${answer.text}`);
  return apiClient(control, { cookie: answer.headers['set-cookie'].split(';')[0] });
}

export async function signIn(control, { email, password }) {
  return withCookieOf(control, await apiClient(control).call('POST', '/v1/session', { email, password }));
}
