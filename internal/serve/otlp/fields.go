package otlp

// The field numbers of opentelemetry.proto.profiles.v1development and its service, as collector v0.165 reads them.
// The signal is not stable yet: test/otelcol checks these against the collector's own decoder.
const (
	requestResourceProfiles, requestDictionary = 1, 2
	responsePartialSuccess                     = 1
	partialRejected, partialMessage            = 1, 2

	dictionaryMappings, dictionaryLocations, dictionaryFunctions, dictionaryLinks = 1, 2, 3, 4
	dictionaryStrings, dictionaryAttributes, dictionaryStacks                     = 5, 6, 7

	resourceProfilesResource, resourceProfilesScopes = 1, 2
	resourceAttributes                               = 1
	scopeProfilesScope, scopeProfilesProfiles        = 1, 2
	scopeName                                        = 1

	profileSampleType, profileSamples, profileTime, profileDuration = 1, 2, 3, 4
	profilePeriodType, profilePeriod, profileID                     = 5, 6, 7

	valueTypeType, valueTypeUnit                = 1, 2
	sampleStack, sampleAttributes, sampleValues = 1, 2, 4
	stackLocations                              = 1
	linkTraceID, linkSpanID                     = 1, 2

	mappingStart, mappingLimit, mappingOffset, mappingFile, mappingAttributes = 1, 2, 3, 4, 5
	locationMapping, locationAddress, locationLines, locationAttributes       = 1, 2, 3, 4
	lineFunction, lineNumber                                                  = 1, 2
	functionName, functionSystemName, functionFile, functionStartLine         = 1, 2, 3, 4

	// KeyValue and KeyValueAndUnit agree in these. The key is a string in one, and a string's index in the other.
	attributeKey, attributeValue = 1, 2
	anyValueString               = 1
)
