/** Formats a refusal as a JSON-RPC response, for MCP clients. */
import { errorOf } from '../responses.js';
import { type Dialect, JSON_TYPE } from './dialect.js';

/** This is in the range that JSON-RPC reserves for servers, and MCP does not use it. */
const REFUSED = -32_090;

/** An MCP host shows a tool's error to the model, but treats an HTTP error as a broken server. */
export const mcp: Dialect = async (refused) => {
  const found = await refused.rpcCalls();
  const request = found?.isBatch ? undefined : found?.calls[0];
  // A response with a different id would leave the client waiting, so give up on a numeric id that may have been
  // rounded.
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
