import { errorOf } from '../responses.js';
import { type Dialect, JSON_TYPE } from './dialect.js';

/** In the range that JSON-RPC leaves to servers, and clear of the codes that MCP uses. */
const REFUSED = -32_090;

/** A host shows a tool's error to the model, but takes an HTTP error for a broken server. */
export const mcp: Dialect = async (refused) => {
  const found = await refused.rpcCalls();
  const request = found?.isBatch ? undefined : found?.calls[0];
  // An answer under any id but the request's own would leave its client waiting, so a rounded number will not do.
  if (!request || (typeof request.id === 'number' && !Number.isSafeInteger(request.id))) return undefined;
  const { refusal } = refused;
  const { message } = refusal;
  const error = errorOf(refusal);
  const outcome =
    request.method === 'tools/call'
      ? { result: { content: [{ type: 'text', text: message }], isError: true, _meta: { countersign: error } } }
      : { error: { code: REFUSED, message, data: error } };
  return { status: 200, contentType: JSON_TYPE, body: JSON.stringify({ jsonrpc: '2.0', id: request.id, ...outcome }) };
};
