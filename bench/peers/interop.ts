// Runs one message through Powertools for each line of input, for proof/interop.
import { createInterface } from 'node:readline';
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';
import { makeHandlerIdempotent } from '@aws-lambda-powertools/idempotency/middleware';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Context } from 'aws-lambda';

interface Call {
  table: string;
  layout: Record<`${'Key' | 'SortKey' | 'Status' | 'Expiry' | 'InProgressExpiry' | 'Data'}Attr`, string>;
  prefix: string;
  hash: string;
  key: string;
  validate: string;
  record: Record<string, unknown>;
  handler: 'succeed' | 'fail' | 'die' | 'middy';
}

const client = new DynamoDBClient({ endpoint: process.argv[2] });

async function run(call: Call): Promise<string> {
  const config = new IdempotencyConfig({
    eventKeyJmesPath: call.key,
    hashFunction: call.hash || undefined,
    payloadValidationJmesPath: call.validate || undefined,
  });
  const context = { getRemainingTimeInMillis: () => 60_000 } as Context;
  config.registerLambdaContext(context);
  const persistenceStore = new DynamoDBPersistenceLayer({
    awsSdkV3Client: client,
    tableName: call.table,
    keyAttr: call.layout.KeyAttr || undefined,
    sortKeyAttr: call.layout.SortKeyAttr || undefined,
    statusAttr: call.layout.StatusAttr || undefined,
    expiryAttr: call.layout.ExpiryAttr || undefined,
    inProgressExpiryAttr: call.layout.InProgressExpiryAttr || undefined,
    dataAttr: call.layout.DataAttr || undefined,
  });
  const options = { persistenceStore, config, keyPrefix: call.prefix || undefined };
  if (call.handler === 'middy') {
    // Middy goes on to the handler unless a middleware gives it a response.
    const request = { event: call.record, context, response: null, error: null, internal: {} };
    return (await makeHandlerIdempotent(options).before?.(request)) === undefined ? 'processed' : 'duplicate';
  }
  return new Promise((answer) => {
    let outcome = 'duplicate';
    const handler = async (record: Call['record']): Promise<object> => {
      outcome = 'processed';
      if (call.handler === 'fail') throw new RangeError('failed');
      if (call.handler === 'die') await new Promise(() => answer('died'));
      return { fields: Object.keys(record).length };
    };
    makeIdempotent(handler, options)(call.record).then(
      () => answer(outcome),
      (error: Error) => answer(error instanceof RangeError ? 'failed' : error.name),
    );
  });
}

createInterface({ input: process.stdin }).on('line', (line) => void run(JSON.parse(line)).then(console.log));
