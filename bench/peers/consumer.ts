// Powertools as its documentation sets it up, with every choice made for speed.
import {
  BatchProcessor,
  EventType,
  processPartialResponse,
  SqsFifoPartialProcessorAsync,
} from '@aws-lambda-powertools/batch';
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';
import { DynamoDBClient, UpdateItemCommand } from '@aws-sdk/client-dynamodb';
import type { SQSRecord } from 'aws-lambda';
import { serve, setting } from './runtime';

// The default of 50 sockets would queue half of a batch of 100.
const client = new DynamoDBClient({ requestHandler: { httpsAgent: { maxSockets: 256 } } });

export const update = async (id: string, expression: string, values: Record<string, number>, condition?: string): Promise<void> => {
  await client.send(
    new UpdateItemCommand({
      TableName: setting('DATA_TABLE'),
      Key: { id: { S: id } },
      UpdateExpression: expression,
      ConditionExpression: condition,
      ExpressionAttributeValues: Object.fromEntries(Object.entries(values).map(([name, n]) => [name, { N: String(n) }])),
    }),
  );
};

export const consume = <T>(key: string, effect: (body: T) => Promise<void>): Promise<void> => {
  const config = new IdempotencyConfig({ eventKeyJmesPath: key, useLocalCache: true });
  const persistenceStore = new DynamoDBPersistenceLayer({ tableName: setting('DEDUP_TABLE'), awsSdkV3Client: client });
  const once = makeIdempotent(effect, { persistenceStore, config });
  const handle = (record: SQSRecord): Promise<void> => once(JSON.parse(record.body) as T);
  const standard = new BatchProcessor(EventType.SQS);
  const fifo = new SqsFifoPartialProcessorAsync();
  return serve((event, context) => {
    config.registerLambdaContext(context);
    return event.Records[0].eventSourceARN.endsWith('.fifo')
      ? processPartialResponse(event, handle, fifo, { context, skipGroupOnError: true })
      : processPartialResponse(event, handle, standard, { context });
  });
};
