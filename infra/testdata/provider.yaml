AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: The payment providers that the stack suite's functions call. They move no money.

Parameters:
  Architecture:
    Type: String
    AllowedValues: [arm64, x86_64]
  Secret:
    Type: String
    NoEcho: true
    MinLength: 26
    Description: The start of each provider's path. The URL is public, and answers 404 without it.

Resources:
  JournalTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]

  ProviderLogGroup:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: 1

  # It may not create a log group, so a late log line cannot bring a deleted one back.
  ProviderRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: provider
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ProviderLogGroup.Arn
              - Effect: Allow
                Action: dynamodb:UpdateItem
                Resource: !GetAtt JournalTable.Arn

  ProviderFunction:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: code
      Runtime: provided.al2023
      Handler: bootstrap
      Architectures: [!Ref Architecture]
      Timeout: 30
      MemorySize: 512
      Role: !GetAtt ProviderRole.Arn
      LoggingConfig: {LogGroup: !Ref ProviderLogGroup}
      FunctionUrlConfig: {AuthType: NONE}
      Environment:
        Variables:
          TABLE: !Ref JournalTable
          SECRET: !Ref Secret

Outputs:
  Url: {Value: !GetAtt ProviderFunctionUrl.FunctionUrl}
  JournalTableName: {Value: !Ref JournalTable}
