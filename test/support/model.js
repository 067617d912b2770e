/** A stand-in for the model in `rule_drafts`, which speaks the chat completions protocol. */
import { startUpstream } from './upstream.js';

export const sending = (status, body, headers) => (_request, response) => response.writeHead(status, headers).end(body);

export function saying(reply, finish_reason = 'stop') {
  const message = { role: 'assistant', content: typeof reply === 'string' ? reply : JSON.stringify(reply) };
  return sending(200, JSON.stringify({ object: 'chat.completion', choices: [{ index: 0, message, finish_reason }] }));
}

/** The operations that a request for second opinions asked about. */
export const operationsIn = ({ body }) => JSON.parse(JSON.parse(body).messages[1].content);

/** Gives each operation the `{risk, reason}` that `judge` returns for it, if any. */
export const judging = (judge) => (request, response) => {
  const opinions = operationsIn(request).flatMap((each) => (judge(each) ? { file: each.file, ...judge(each) } : []));
  saying({ opinions })(request, response);
};

export function configureModel(countersign, rule_drafts) {
  countersign.files.settings.rule_drafts = rule_drafts;
  return countersign.reload();
}

export async function startModel(t, countersign, respond, settings) {
  const model = Object.assign(await startUpstream(t, { tls: false }), { respond });
  await configureModel(countersign, { url: `${model.url}/v1/`, model: 'a-model', ...settings });
  return model;
}
