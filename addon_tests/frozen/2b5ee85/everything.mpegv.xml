<?xml version='1.0' encoding='UTF-8'?>
<Avatar xmlns="urn:avaport:mpegv:1" ID="1" Name="Everything">
  <Appearance>
    <Body>
      <BodyHeight Unit="m">1.73</BodyHeight>
    </Body>
    <AppearanceResources>
      <AvatarURL>everything.mp4</AvatarURL>
    </AppearanceResources>
  </Appearance>
  <Animation>
    <SpecificActions>
      <Clip>Stepped</Clip>
      <Clip>Loop</Clip>
    </SpecificActions>
    <AnimationResources>
      <AnimationURL>everything.mp4</AnimationURL>
    </AnimationResources>
  </Animation>
  <Control>
    <BodyFeaturesControl>
      <OtherBones>
        <Bone>root</Bone>
        <Bone>a.b[0]</Bone>
        <Bone>q"&lt;&amp;&gt;</Bone>
        <Bone>腕</Bone>
        <Bone>Bone4</Bone>
        <Bone>Bone5</Bone>
      </OtherBones>
    </BodyFeaturesControl>
    <FaceFeaturesControl/>
  </Control>
  <Credit Term="author" Value="Avaport"/>
</Avatar>
<?avaport written="24206b60 2c6b9cf0 6b0133e2 6e2010fe 74609cfb 8574b3fa a0209ea9 af26d14b bf6b8030 c29dc84a c7470a42 d0577acb d821e1dd"?>
